// Compiled so that it keeps every inline function, this is the fmt library.
#define FMT_HEADER_ONLY
#include <fmt/format.h>
