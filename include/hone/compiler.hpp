/// Building, inspecting and compiling programs, with your own pass over their loops.
/// docs/compiler-api.md has an example, and lists the names that later releases keep.
///
/// Bad input throws `hone::InputError`, which is an `Error`, as other failures are. A bug in Hone
/// throws `BrokenInvariant`, which is not.
#pragma once

#include "compiler/frontend/builder.h"
#include "compiler/frontend/parse_program.h"
#include "compiler/graph/equal.h"
#include "compiler/graph/interpret.h"
#include "compiler/graph/json.h"
#include "compiler/graph/rename.h"
#include "compiler/graph/text.h"
#include "compiler/kernel/text.h"
#include "compiler/loops/edit_loops.h"
#include "session/compiling/compile.h"
