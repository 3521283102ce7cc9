#pragma once

#include "session/tuning/tune.h"

namespace hone {

/// `tune`, for one program. It calls `read` once it has forked, so that workers hold no weights.
/// The report calls the model `name`.
TuneReport tune_program(const std::string& name, const std::function<Program()>& read,
                        const TuneOptions& options);

}  // namespace hone
