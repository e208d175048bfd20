#include "debugger_stop/base/duration.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"

namespace debugger_stop {
namespace {

constexpr double minute = 60;
constexpr double hour = 60 * minute;
constexpr double day = 24 * hour;
constexpr double longest = 365 * day;

struct Unit {
    std::string_view spellings;
    double seconds;
};

constexpr std::array units{
    Unit{"ms", 0.001},
    Unit{"s sec secs second seconds", 1},
    Unit{"m min mins minute minutes", minute},
    Unit{"h hr hrs hour hours", hour},
    Unit{"d day days", day},
};

std::optional<double> seconds_in_unit(std::string_view name) {
    for (const Unit& unit : units) {
        if (is_one_of(name, unit.spellings)) return unit.seconds;
    }
    return std::nullopt;
}

/// Takes the leading run of `characters` off `text`, and the spaces after it.
std::string_view take(std::string_view& text, std::string_view characters) {
    const std::string_view run = text.substr(0, text.find_first_not_of(characters));
    text = trim(text.substr(run.size()));
    return run;
}

/// "90s", "1.5 hours", "1h30m"
std::optional<double> parse_with_units(std::string_view text) {
    double seconds = 0;
    do {
        const std::string_view digits = take(text, "0123456789.");
        const auto unit = seconds_in_unit(take(text, "abcdefghijklmnopqrstuvwxyz"));
        double amount = 0;
        const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), amount);
        if (!unit || error != std::errc{} || end != digits.data() + digits.size()) return std::nullopt;
        seconds += amount * *unit;
    } while (!text.empty());
    return seconds;
}

/// "M", "M:S", "H:M:S", "D-H", "D-H:M" or "D-H:M:S"
std::optional<double> parse_slurm_form(std::string_view text) {
    double seconds = 0;
    const std::size_t dash = text.find('-');
    const bool has_days = dash != std::string_view::npos;
    if (has_days) {
        const auto days = parse_number<std::uint64_t>(text.substr(0, dash));
        if (!days) return std::nullopt;
        seconds = static_cast<double>(*days) * day;
        text.remove_prefix(dash + 1);
    }
    const auto fields = split(text, ":");
    if (fields.size() > 3 || std::ssize(fields) != std::ranges::count(text, ':') + 1) return std::nullopt;
    double unit = has_days || fields.size() == 3 ? hour : minute;
    for (const std::string_view field : fields) {
        const auto amount = parse_number<std::uint64_t>(field);
        if (!amount) return std::nullopt;
        seconds += static_cast<double>(*amount) * unit;
        unit /= 60;
    }
    return seconds;
}

}  // namespace

std::optional<Duration> parse_time_limit(std::string_view text) {
    const std::string lower = lower_case(trim(text));
    if (lower == "unlimited" || lower == "infinite" || lower == "-1") return std::nullopt;

    auto seconds = parse_slurm_form(lower);
    if (!seconds) seconds = parse_with_units(lower);
    if (!seconds) throw Error("{} is not a time; write one such as 90s, 10m, 2h or 1:30:00", in_quotes(text));
    if (*seconds > longest) throw Error("{} is more than 365 days; write 0 for no limit", in_quotes(text));
    if (*seconds == 0) return std::nullopt;
    return Duration(std::max<long long>(1, std::llround(*seconds * 1000)));
}

std::string format_time(std::time_t time) {
    std::tm parts{};
    std::array<char, 64> text{};
    if (localtime_r(&time, &parts) != nullptr) std::strftime(text.data(), text.size(), "%FT%T%z", &parts);
    return text.data();
}

std::string format_duration(Duration duration) {
    using namespace std::chrono_literals;
    if (duration >= 1h && duration % 1h == 0s) return fmt::format("{} h", duration / 1h);
    if (duration >= 1min && duration % 1min == 0s) return fmt::format("{} min", duration / 1min);
    return fmt::format("{} s", std::chrono::duration<double>(duration).count());
}

}  // namespace debugger_stop
