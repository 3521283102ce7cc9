#pragma once

#include <string>
#include <vector>

namespace hone {

/// Links objects into one code image. The same objects give the same bytes.
std::string link_image(const std::vector<std::string>& objects);

}  // namespace hone
