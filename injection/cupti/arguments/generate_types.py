"""Writes the tables of types.cpp and the error names of call_table.cpp, from CUPTI's and CUDA's headers.

Usage: generate_types.py PREPROCESSED_HEADERS OUTPUT_FOLDER

Only names are taken from the headers. Sizes, offsets and values are left to the compiler.
"""

import re
import sys
from pathlib import Path

from pycparser import CParser, c_ast

SIGNED = {"char", "signed char", "short", "int", "long", "long long", "signed", "short int", "long int", "signed int"}
SIGNED |= {"signed short int", "signed long int", "long long int", "signed long long"}
# Numbers that stand for a place, and are read in hexadecimal.
ADDRESSES = {"CUdeviceptr", "CUdeviceptr_v1", "CUdeviceptr_v2", "CUmemGenericAllocationHandle"}
# A pointer to the first of many is shown as an address.
MANY = re.compile(r"^(args|kernelParams|extra)$|(Array|List|[oO]ptions|[oO]ptionValues|OptionsValues)$")
COUNT = re.compile(r"^p?[nN]um[A-Z]|^count$")
# Fields that mean nothing to a reader.
HIDDEN = re.compile(r"_*(reserved|pad|dummy|opaque$)")
NOT_ERRORS = {"cudaSuccess", "cudaErrorApiFailureBase"}


def type_name(node: c_ast.Node) -> str:
    """With no qualifiers, and no `struct` or `enum`: "CUstream_st *". An array is named as its element is."""
    if isinstance(node, c_ast.PtrDecl):
        return "void *" if isinstance(node.type, c_ast.FuncDecl) else type_name(node.type) + " *"
    if isinstance(node, c_ast.TypeDecl | c_ast.ArrayDecl):
        return type_name(node.type)
    return " ".join(node.names) if isinstance(node, c_ast.IdentifierType) else node.name or ""


def definition(node: c_ast.Node) -> c_ast.Node | None:
    """The structure, union or enumeration whose body is in this very declaration."""
    while isinstance(node, c_ast.TypeDecl | c_ast.ArrayDecl):
        node = node.type
    return node if getattr(node, "decls", None) or getattr(node, "values", None) else None


def is_input(node: c_ast.Node) -> bool:
    """Whether it is a pointer to a constant that is not itself a pointer."""
    return isinstance(node, c_ast.PtrDecl) and isinstance(node.type, c_ast.TypeDecl) and "const" in node.type.quals


def is_shown(field: c_ast.Decl) -> bool:
    is_callback = isinstance(field.type, c_ast.PtrDecl) and isinstance(field.type.type, c_ast.FuncDecl)
    return bool(field.name) and not field.bitsize and not is_callback and not HIDDEN.match(field.name)


class Tables:
    def __init__(self, headers: c_ast.FileAST) -> None:
        self.aliases: dict[str, str] = {}
        self.bodies: dict[str, c_ast.Node] = {}
        self.numbers: dict[tuple[str, str], int] = {}
        self.types: list[str] = []
        self.members: list[str] = []
        self.enumerators: list[str] = []
        for declaration in headers.ext:
            if isinstance(declaration, c_ast.Typedef | c_ast.Decl):
                self.learn(declaration)

    def learn(self, declaration: c_ast.Node) -> None:
        alias = declaration.name if isinstance(declaration, c_ast.Typedef) else None
        if isinstance(declaration.type, c_ast.ArrayDecl | c_ast.FuncDecl):
            return
        if body := definition(declaration.type):
            self.bodies |= {name: body for name in (body.name, alias) if name}
        elif alias and type_name(declaration.type) != alias:
            self.aliases[alias] = type_name(declaration.type)

    def enumerators_of(self, name: str) -> list[str]:
        return [each.name for each in self.bodies[name].values.enumerators]

    def add(self, form: str, size: str, first: int = 0, count: int = 0) -> int:
        self.types.append(f"{{Form::k{form}, {size}, {first}, {count}}},")
        return len(self.types) - 1

    def number_of(self, name: str, follow: bool) -> int:
        """A pointer is followed only from a call's own parameters."""
        while name in self.aliases and name not in self.bodies and name not in ADDRESSES:
            name = self.aliases[name]
            follow = follow and "*" not in name  # A handle.
        key = (name, "followed" if follow and "*" in name else "")
        if key not in self.numbers:
            self.numbers[key] = self.describe(name, follow)
        return self.numbers[key]

    def describe(self, name: str, follow: bool) -> int:
        if name.endswith("*"):
            target = name[:-1].strip()
            if not follow or target == "void" or not self.is_complete(target):
                return self.add("Address", "sizeof(void*)")
            if target == "char":
                return self.add("TextPointer", "sizeof(void*)")
            return self.add("Pointer", "sizeof(void*)", self.number_of(target, False))
        size = f"sizeof({name})"
        body = self.bodies.get(name)
        if isinstance(body, c_ast.Enum):
            names = self.enumerators_of(name)
            self.enumerators += [f'{{"{each}", static_cast<std::uint32_t>({each})}},' for each in names]
            return self.add("Enumeration", size, len(self.enumerators) - len(names), len(names))
        if isinstance(body, c_ast.Struct):
            return self.describe_structure(name, body)
        if name in ADDRESSES:
            return self.add("Address", size)
        if name in ("float", "double"):
            return self.add("Real", size)
        return self.add("Signed" if name in SIGNED else "Unsigned" if "unsigned" in name else "Bytes", size)

    def is_complete(self, name: str) -> bool:
        known = name in self.aliases or name in self.bodies or name in SIGNED or name in ("float", "double")
        return known or name.endswith("*") or "unsigned" in name

    def describe_structure(self, name: str, body: c_ast.Struct) -> int:
        fields = [field for field in body.decls if is_shown(field)]
        rows = []
        for place, declaration in enumerate(fields):
            field, declared = declaration.name, declaration.type
            if isinstance(declared, c_ast.ArrayDecl) or definition(declared):
                form = "Text" if type_name(declared) == "char" and field == "name" else "Bytes"
                number = self.add(form, f"sizeof({name}::{field})")
            else:
                counted = any(COUNT.search(each.name) for each in fields[place + 1 : place + 3])
                many = MANY.search(field) or (counted and re.search(r"(s|Data|from|to)(_out)?$", field))
                number = self.number_of(type_name(declared), name.endswith("_params") and not many)
            rows.append(f'{{"{field}", offsetof({name}, {field}), {number}, {str(is_input(declared)).lower()}}},')
        self.members += rows
        return self.add(
            "List" if name == "dim3" else "Structure", f"sizeof({name})", len(self.members) - len(rows), len(rows)
        )


def argument_types(tables: Tables) -> list[str]:
    structures = sorted(name for name in tables.bodies if re.fullmatch(r"cu(da)?[A-Z]\w+_params", name))
    if not structures:
        sys.exit("CUPTI's headers have no structures of parameters")
    names = sorted(name.removesuffix("_params") for name in structures)
    calls = [f'{{"{name}", {tables.number_of(name + "_params", False)}}},' for name in names]
    lines = []
    for kind, rows in (
        ("Type", tables.types),
        ("Member", tables.members),
        ("Enumerator", tables.enumerators),
        ("Signature", calls),
    ):
        lines += [f"constexpr std::array<{kind}, {len(rows)}> k{kind}s = {{{{", *rows, "}};"]
    return lines


def error_names(tables: Tables) -> list[str]:
    return [f'{{{name}, "{name}"}},' for name in tables.enumerators_of("cudaError") if name not in NOT_ERRORS]


def main() -> None:
    headers, folder = map(Path, sys.argv[1:])
    tables = Tables(CParser().parse(headers.read_text(), str(headers)))
    for name, lines in (("argument_types.inc", argument_types(tables)), ("error_names.inc", error_names(tables))):
        (folder / name).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
