// A copy of the one function of fmt's that we call. Its shared library would bring libstdc++'s with it (see
// link_for_quick_start), and using it header-only everywhere would double the time of a build.

#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace {

[[gnu::used]] std::string (*const kept_vformat)(fmt::string_view, fmt::format_args) = &fmt::vformat;

}  // namespace
