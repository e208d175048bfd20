#include "regions.hpp"

#include <elf.h>

#include <algorithm>

#include <fmt/format.h>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"

namespace debugger_stop {
namespace {

/// An entry of /proc/PID/smaps.
struct Area {
    Mapping mapping;
    std::string_view flags;
    std::uint64_t resident = 0;
    std::uint64_t anonymous = 0;
    std::uint64_t swapped = 0;

    bool has(std::string_view flag) const { return is_one_of(flag, flags); }
};

std::vector<Area> parse_areas(std::string_view text) {
    std::vector<Area> areas;
    for (const std::string_view line : split(text, "\n")) {
        const std::string_view label = line.substr(0, line.find(' '));
        const std::string_view value = trim(line.substr(label.size()));
        const auto bytes = [&] {
            return parse_number<std::uint64_t>(value.substr(0, value.find(' '))).value_or(0) * 1024;
        };
        if (!label.ends_with(':')) areas.push_back({Mapping::parse(line)});
        if (areas.empty()) continue;
        Area& area = areas.back();
        if (label == "VmFlags:") area.flags = value;
        if (is_one_of(label, "Rss: Private_Hugetlb: Shared_Hugetlb:")) area.resident += bytes();
        if (label == "Anonymous:") area.anonymous = bytes();
        if (label == "Swap:") area.swapped = bytes();
    }
    return areas;
}

}  // namespace

std::vector<Region> regions_of(const ProcessImage& image, pid_t thread) {
    const std::string text = read_file(fmt::format("/proc/{}/smaps", thread)).value_or("");
    const PageMap pages(thread);
    std::vector<Region> regions;
    for (const Area& area : parse_areas(text)) {
        const Mapping& mapping = area.mapping;
        const Address size = mapping.end - mapping.start;
        Region region{
            mapping.start, mapping.end,
            (area.has("rd") ? PF_R : 0U) | (mapping.is_writable ? PF_W : 0U) | (mapping.is_code ? PF_X : 0U)};
        const bool is_vdso = mapping.path == ProcessImage::vdso;
        if (!is_vdso && (area.has("dd") || area.has("io") || area.has("pf"))) continue;

        if (mapping.is_shared || area.has("ht")) {
            // A page that this process has not touched may hold another's data, and reading a hole would fill
            // it.
            for (const auto [start, end] :
                 pages.touched({mapping.start, area.resident > 0 && area.has("rd") ? mapping.end : 0}))
                regions.push_back({start, end, region.flags, end - start, false, end - start});
            continue;
        }
        if (!area.has("rd")) {
            // It gets a segment with no contents.
        } else if (!mapping.path.starts_with('/') && !is_vdso) {
            region.bytes = area.resident + area.swapped;
            region.saved_size = region.bytes > 0 ? size : 0;
            region.has_untouched_pages = true;
        } else if (is_vdso ||
                   (area.anonymous + area.swapped > 0 && (!mapping.is_code || mapping.is_writable))) {
            region.bytes = region.saved_size = size;  // Code differs from its file only by breakpoints.
        } else if (mapping.offset == 0 && image.read(mapping.start, SELFMAG) == ELFMAG) {
            region.bytes = region.saved_size = page_size;  // It has the build id.
        }
        regions.push_back(region);
    }
    return regions;
}

PageMap::PageMap(pid_t thread) : file_(open_to_read(fmt::format("/proc/{}/pagemap", thread))) {}

std::vector<PageMap::Span> PageMap::touched(Span range) const {
    constexpr std::uint64_t present_or_swapped = std::uint64_t{3} << 62;
    constexpr Address most_pages = 1 << 16;
    std::vector<Span> runs;
    for (Address page = range.start; page < range.end;) {
        std::vector<std::uint64_t> entries(std::min((range.end - page) / page_size, most_pages));
        const auto size = static_cast<ssize_t>(entries.size() * sizeof entries[0]);
        if (pread(file_.get(), entries.data(), size,
                  static_cast<off_t>(page / page_size * sizeof entries[0])) != size)
            throw Error("its map of pages cannot be read");
        for (const std::uint64_t entry : entries) {
            if ((entry & present_or_swapped) != 0) {
                if (runs.empty() || runs.back().end != page) runs.push_back({page, page});
                runs.back().end += page_size;
            }
            page += page_size;
        }
    }
    return runs;
}

}  // namespace debugger_stop
