#pragma once

#include <vector>

#include "debugger_stop/model/stack_set.hpp"

namespace debugger_stop {

// PyTorch's own frames are most of a training job's, and seldom matter.

/// Leaves of each passage through PyTorch the function that was called, and at a stack's end also the one
/// that it is in and the call that blocks. A DataLoader's workers go beneath their rank's main thread,
/// without the frames that they have from it. The frames have been named.
StackSet without_pytorch_insides(const StackSet& all);

/// Leaves out only what says nothing about a failure: the decorators, and a worker's frames from its parent.
std::vector<Frame> without_pytorch_wrappers(std::vector<Frame> stack);

}  // namespace debugger_stop
