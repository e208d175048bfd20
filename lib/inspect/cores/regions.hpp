// Which memory goes into a core file.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <string>
#include <vector>

#include "debugger_stop/inspect/image/process_image.hpp"

namespace debugger_stop {

inline const Address page_size = sysconf(_SC_PAGESIZE);

/// A part of the address space that gets a segment in the core.
struct Region {
    Address start = 0;
    Address end = 0;
    std::uint32_t flags = 0;  ///< PF_R and its kin.
    Address saved_size = 0;   ///< From its start. The rest is in a file, or was never touched.
    bool has_untouched_pages =
        false;                ///< They are zeros, and reading them would cost the process page tables.
    std::uint64_t bytes = 0;  ///< That it will take on the disk, at most.
};

/// By address. What the process has marked with MADV_DONTDUMP, and devices' memory, get none.
std::vector<Region> regions_of(const ProcessImage& image, pid_t thread);

/// /proc/PID/pagemap
class PageMap {
public:
    explicit PageMap(pid_t thread);

    struct Span {
        Address start = 0;
        Address end = 0;
    };

    /// The runs of pages that are in memory or in swap. Throws if that cannot be read.
    std::vector<Span> touched(Span range) const;

private:
    Fd file_;
};

}  // namespace debugger_stop
