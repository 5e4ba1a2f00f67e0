#include "injection/pytorch/operator_labels.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

#include "tape/operator_inputs.h"
#include "tape/packed_text.h"

namespace cutape::pytorch {
namespace {

using InputKind = TorchLayouts::Kind;

/// As in Kineto, a longer list has its type and no more.
constexpr std::size_t kMaxListedInputs = 30;

/// The values of other operators' numbers, such as a slice's bounds, would make nearly every call a new label.
[[gnu::noinline]] bool cost_depends_on_values(std::string_view name) {
  return name.find("convolution") != std::string_view::npos || name.find("attention") != std::string_view::npos;
}

bool is_number(InputKind kind) {
  return kind != InputKind::kOther && kind != InputKind::kTensor && kind != InputKind::kList;
}

enum class ListKind : std::uint8_t { kOther, kTensors, kNumbers };

ListKind kind_of_list(const TorchLayouts& layouts, const BoxedValue& list, std::span<const BoxedValue> elements) {
  if (!elements.empty() && is_number(layouts.kind_of(elements.front()))) return ListKind::kNumbers;
  if (layouts.is_tensor_list(list)) return ListKind::kTensors;
  return elements.empty() ? ListKind::kNumbers : ListKind::kOther;
}

/// Hashes all that `LabelWriter` writes. Of 64 bits, two of a thread's few thousand labels do not share one.
class LabelHash {
 public:
  LabelHash(const TorchLayouts& layouts, std::string_view name) : layouts_(layouts), hash_(name.size()) {
    constexpr std::size_t kWord = sizeof hash_;
    for (std::size_t at = 0; name.size() < kWord && at < name.size(); ++at) add(static_cast<unsigned char>(name[at]));
    for (std::size_t at = 0; name.size() >= kWord && at < name.size(); at += kWord) {
      std::uint64_t word = 0;
      std::memcpy(&word, name.data() + std::min(at, name.size() - kWord), kWord);
      add(word);
    }
  }

  std::uint64_t with_shapes(std::span<const BoxedValue> inputs) {
    for (const BoxedValue& input : inputs) {
      const InputKind kind = layouts_.kind_of(input);
      if (kind == InputKind::kTensor) {
        add_tensor(input);
      } else if (kind == InputKind::kList) {
        add_list(input);
      } else {
        add(static_cast<std::uint64_t>(kind));
      }
    }
    return result();
  }

  [[gnu::noinline]] std::uint64_t with_values(std::span<const BoxedValue> inputs, bool enters_lists = true) {
    add(inputs.size());
    for (const BoxedValue& input : inputs) {
      const InputKind kind = layouts_.kind_of(input);
      if (kind == InputKind::kInteger || kind == InputKind::kReal) add(input.payload);
      if (kind == InputKind::kBoolean) add(TorchLayouts::boolean(input) ? 1 : 0);
      if (kind == InputKind::kList && enters_lists) with_values(layouts_.list(input), false);
      add(static_cast<std::uint64_t>(kind));
    }
    return result();
  }

 private:
  std::uint64_t result() const { return hash_ | std::uint64_t{1} << 63; }

  void add(std::uint64_t word) {
    constexpr std::uint64_t kMixer = 0x9E3779B97F4A7C15;
    hash_ = (hash_ ^ word) * kMixer;
    hash_ ^= hash_ >> 29;
  }

  void add_tensor(const BoxedValue& value) {
    const TorchLayouts::Tensor tensor = layouts_.tensor(value);
    add(tensor.sizes.size() << 32 | std::uint64_t{tensor.type} << 16 | static_cast<std::uint64_t>(tensor.form) << 8 |
        static_cast<std::uint64_t>(InputKind::kTensor));
    for (const std::int64_t size : tensor.sizes) add(static_cast<std::uint64_t>(size));
  }

  void add_list(const BoxedValue& list) {
    const std::span elements = layouts_.list(list);
    const ListKind kind = kind_of_list(layouts_, list, elements);
    const std::size_t listed = kind == ListKind::kTensors && elements.size() <= kMaxListedInputs ? elements.size() : 0;
    add(listed << 16 | static_cast<std::uint64_t>(kind) << 8 | static_cast<std::uint64_t>(InputKind::kList));
    for (const BoxedValue& element : elements.first(listed)) {
      if (layouts_.kind_of(element) == InputKind::kTensor) add_tensor(element);
    }
  }

  const TorchLayouts& layouts_;
  std::uint64_t hash_;
};

class LabelWriter {
 public:
  LabelWriter(const TorchLayouts& layouts, bool has_values) : layouts_(layouts), has_values_(has_values) {}

  /// A compiled function can have thousands of inputs, and has those that fit.
  [[gnu::noinline]] std::string write(std::string_view name, std::span<const BoxedValue> inputs) const {
    constexpr std::size_t kMaxSize = 2048;
    std::string text;
    for (std::size_t index = 0; index < inputs.size() && text.size() < kMaxSize; ++index) write(text, inputs[index]);
    std::string label(name);
    tape::append_inputs(label, text);
    return label;
  }

 private:
  using Input = tape::OperatorInput;

  Input describe_tensor(const BoxedValue& value) const {
    if (layouts_.kind_of(value) != InputKind::kTensor) return {};
    constexpr std::array kForms{Input::Form::kDense, Input::Form::kSparse, Input::Form::kUnsized};
    const TorchLayouts::Tensor tensor = layouts_.tensor(value);
    const std::string_view type = layouts_.type_name(tensor.type);
    if (type.empty()) return {};
    return {type, kForms.at(static_cast<std::size_t>(tensor.form)), {tensor.sizes.begin(), tensor.sizes.end()}};
  }

  std::string format_number(const BoxedValue& value) const {
    const InputKind kind = has_values_ ? layouts_.kind_of(value) : InputKind::kOther;
    if (kind == InputKind::kBoolean) return TorchLayouts::boolean(value) ? "True" : "False";
    if (kind == InputKind::kReal) return fmt::to_string(std::bit_cast<double>(value.payload));
    return kind == InputKind::kInteger ? fmt::to_string(std::bit_cast<std::int64_t>(value.payload)) : "";
  }

  void write_list(std::string& text, const BoxedValue& list) const {
    const std::span elements = layouts_.list(list);
    const ListKind kind = kind_of_list(layouts_, list, elements);
    const bool is_listed = elements.size() <= kMaxListedInputs;
    Input input;
    std::vector<std::string> numbers;
    for (const BoxedValue& element : elements.first(is_listed ? elements.size() : 0)) {
      if (kind == ListKind::kTensors) input.shapes.push_back(describe_tensor(element).shape);
      if (kind == ListKind::kNumbers) numbers.push_back(format_number(element));
    }
    const std::string value = fmt::format("[{}]", fmt::join(numbers, ", "));
    if (kind == ListKind::kTensors) input = {"TensorList", Input::Form::kTensors, {}, std::move(input.shapes)};
    if (kind == ListKind::kNumbers) input.type = "ScalarList";
    if (kind == ListKind::kNumbers && has_values_ && is_listed && std::ranges::none_of(numbers, &std::string::empty))
      input.value = value;
    append(text, input);
  }

  void write(std::string& text, const BoxedValue& value) const {
    const InputKind kind = layouts_.kind_of(value);
    if (kind == InputKind::kList) return write_list(text, value);
    if (!is_number(kind)) return append(text, describe_tensor(value));
    const std::string number = format_number(value);
    append(text, Input{.type = "Scalar", .value = number});
  }

  const TorchLayouts& layouts_;
  bool has_values_;
};

}  // namespace

OperatorLabels::Slot& OperatorLabels::slot_for(std::uint64_t hash) {
  for (std::size_t place = hash;; ++place) {
    Slot& slot = slots_[place & (slots_.size() - 1)];
    if (slot.hash == hash || slot.hash == 0) return slot;
  }
}

OperatorLabels::Label OperatorLabels::of(const TorchLayouts& layouts, std::string_view name,
                                         std::span<const BoxedValue> inputs) {
  if (inputs.empty()) return {name};
  LabelHash hasher(layouts, name);
  std::uint64_t hash = hasher.with_shapes(inputs);
  const Slot& known = slot_for(hash);
  if (known.size > 0) return label_of(known);
  if (known.hash == 0) {
    if (!cost_depends_on_values(name)) return add(hash, LabelWriter(layouts, false).write(name, inputs));
    add(hash, {});
  }
  const Slot& with_values = slot_for(hash = hasher.with_values(inputs));
  return with_values.size > 0 ? label_of(with_values) : add(hash, LabelWriter(layouts, true).write(name, inputs));
}

// Shapes may be ever new. Starting afresh loses nothing, since a label can be made again.
OperatorLabels::Label OperatorLabels::add(std::uint64_t hash, std::string_view text) {
  constexpr std::size_t kMaxLabels = 8 << 10;
  constexpr std::size_t kMaxBytes = 512 << 10;
  if (used_ == kMaxLabels || texts_.size() + text.size() > kMaxBytes) *this = {};
  if (2 * used_ == slots_.size()) {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.hash != 0) slot_for(slot.hash) = slot;
    }
  }
  const auto start = static_cast<std::uint32_t>(texts_.size());
  texts_ += text;
  ++used_;
  return label_of(slot_for(hash) = {hash, start, static_cast<std::uint32_t>(text.size())});
}

}  // namespace cutape::pytorch
