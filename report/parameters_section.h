#pragma once

#include "report/digest.h"
#include "report/html.h"

namespace hone::page {

/// How much each parameter of a problem's task matters.
Html parameters_section(const TaskDigest& task);

}  // namespace hone::page
