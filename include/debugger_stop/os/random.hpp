#pragma once

#include <sys/random.h>

#include "debugger_stop/base/error.hpp"

namespace debugger_stop {

/// Fit for secrets.
template <typename Number>
Number random_number() {
    Number number{};
    check(getrandom(&number, sizeof number, 0), "getrandom");
    return number;
}

}  // namespace debugger_stop
