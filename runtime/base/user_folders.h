#pragma once

#include <filesystem>

/// Hone's folders under the XDG base directories. They need not exist. They throw `InputError` for
/// a user who has no home.
namespace hone {

std::filesystem::path user_data_folder();
std::filesystem::path user_config_folder();
std::filesystem::path user_cache_folder();

}  // namespace hone
