#pragma once

#include <functional>
#include <string>

namespace hone::rpc {

/// Is told what the user should know, one line at a time.
using Notify = std::function<void(const std::string&)>;

}  // namespace hone::rpc
