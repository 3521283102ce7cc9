#pragma once

#include "runtime/base/bytes.h"

/// Huge pages for a mapped file. Both functions only change speed, and do nothing where they
/// cannot.
namespace hone {

/// Asks for the parts that are not yet in the page cache to be read into huge pages.
void advise_huge_pages(const Bytes& mapped);

/// If the bytes are a mapped file that has been read, and lies mostly on small pages, puts a
/// read-only copy on huge pages in its place. The file's pages leave the process as the copy grows.
void move_to_huge_pages(const Bytes& bytes);

}  // namespace hone
