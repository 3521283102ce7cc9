#pragma once

#include <string>

#include "runtime/vm/launcher.h"

/// The rows that a loop takes and gives. Both functions throw `InputError`.
namespace hone::vm {

/// Makes `row` a copy of row `index` of `whole`.
void take_row(Launcher& launcher, const Value& whole, int64_t index, Value& row);

/// `rows` starts with none, and only this may lengthen it. `name` is for messages.
void add_row(Launcher& launcher, const Value& row, Value& rows, const std::string& name);

}  // namespace hone::vm
