#pragma once

namespace cutape::cli {

/// Suits malloc to reading tapes, whose segments are megabytes each, decoded by one thread and freed by another.
/// It is the whole process's setting, and so is not the libraries' to make.
void prepare_heap_for_tapes();

}  // namespace cutape::cli
