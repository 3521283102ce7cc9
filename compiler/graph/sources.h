#pragma once

#include <string>

#include "compiler/graph/graph.h"

/// Keeps `Node::sources` true while passes rewrite a function. It compares the function before a
/// pass with the function after it, so a pass need only keep the names of the values that it keeps.
namespace hone {

/// Gives each kernel call of `after` the sources of the call that made its results in `before`, and
/// those of the calls that it has taken in.
///
///     t = conv(x)  {Conv}      y = conv_relu(x)  {Conv, Relu}
///     y = relu(t)  {Relu}
void inherit_sources(Function& after, const Function& before);

/// Gives a kernel call that has no sources, such as a copy that a pass added, those of its first
/// reader. It comes after the last pass, so that fusing the copy upwards does not mislead.
void borrow_sources(Function& function);

/// Those of the node that makes `value`. In a function that no pass has changed, that is the one
/// source node that it came from. There are none for a parameter or an unknown name.
SourceNodes sources_of(const Function& function, const std::string& value);

}  // namespace hone
