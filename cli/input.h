#pragma once

#include <variant>

#include "cli/commands.h"
#include "timeline/recording.h"
#include "timeline/summary.h"

namespace cutape::cli {

/// Opens the part of a recording that `input` names. If it cannot, it tells the user, and sets `status` for the command
/// to exit with.
std::optional<timeline::Recording> open_input(const Input& input, int& status);

/// For when a trace has been made: says so if the window that was asked for has nothing in it.
void tell_if_blank(const timeline::Recording& recording, const timeline::Summaries& summaries);

}  // namespace cutape::cli
