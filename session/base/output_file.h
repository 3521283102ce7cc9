#pragma once

#include <filesystem>

/// Checks to make before the work is done, and so that a slip cannot replace a model or a database.
/// Each throws `InputError`.
namespace hone {

void require_place_for_module(const std::filesystem::path& output);
void require_place_for_library(const std::filesystem::path& output);
void require_place_for_page(const std::filesystem::path& output);
void require_place_for_export(const std::filesystem::path& output);

bool is_header_file(const std::filesystem::path& path);

/// The one that is written beside a static library.
std::filesystem::path header_of(std::filesystem::path library);

}  // namespace hone
