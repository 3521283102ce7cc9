#pragma once

#include <filesystem>

/// Checks to make before the work is done, and so that a slip cannot replace a model or a database.
/// Each throws `InputError`.
namespace hone {

void require_place_for_module(const std::filesystem::path& output);
void require_place_for_page(const std::filesystem::path& output);
void require_place_for_export(const std::filesystem::path& output);

}  // namespace hone
