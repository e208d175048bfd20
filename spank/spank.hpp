#pragma once

// spank.h declares the callbacks outside its own extern "C".
extern "C" {
#include <slurm/spank.h>
}
