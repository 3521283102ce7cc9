// The same as library_headers.h, for the tests.
#pragma once

#include <gmock/gmock.h>

#include <random>

#include "cmake/library_headers.h"
