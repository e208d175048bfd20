#pragma once

#include <vector>

#include <elfutils/libdw.h>

namespace debugger_stop {

inline std::vector<Dwarf_Die> entries_in(Dwarf_Die parent) {
    std::vector<Dwarf_Die> children;
    Dwarf_Die child;
    for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child))
        children.push_back(child);
    return children;
}

}  // namespace debugger_stop
