#include "spank/starter/settings.hpp"

#include <strings.h>

#include <algorithm>
#include <utility>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/cores.hpp"
#include "debugger_stop/model/expression.hpp"
#include "spank/starter/output_path.hpp"

namespace debugger_stop {
namespace {

/// Runs `use` on an option's text, if it was given, and puts the option's name before any error.
template <typename Use>
void with_option(const OptionValues& request, Option option, Use use) {
    const OptionSpec& spec = option_specs.at(std::to_underlying(option));
    const OptionValues::Value& value = request.values.at(std::to_underlying(option));
    try {
        if (value.text != nullptr) use(value.text);
    } catch (const Error& error) {
        throw Error("{}: {}", value.from_variable ? spec.variable : fmt::format("--{}", spec.name),
                    error.what());
    }
}

/// The plugin has already dropped the words for "off".
bool means_on(const char* text) {
    return std::ranges::any_of(std::array{"", "1", "yes", "on", "true"},
                               [&](const char* word) { return strcasecmp(text, word) == 0; });
}

bool parse_switch(const char* text) {
    if (!means_on(text)) throw Error("{} is neither 1 nor 0", in_quotes(text));
    return true;
}

std::string parse_name(std::string_view text) {
    constexpr std::size_t longest = 4096;
    if (trim(text).empty()) throw Error("the name is empty");
    if (text.size() > longest) throw Error("the name is longer than {} bytes", longest);
    return std::string(trim(text));
}

std::optional<Duration> site_timeout(const OptionValues& request, const Settings& settings) try {
    return request.site_timeout != nullptr ? parse_time_limit(request.site_timeout) : std::nullopt;
} catch (const Error& error) {
    // The site's mistake must not cost a job that wants only reports.
    if (!settings.may_stop_ranks()) return std::nullopt;
    throw Error("timeout= in plugstack.conf: {}", error.what());
}

void refuse_idle_qualifiers(const OptionValues& request, const Settings& settings) {
    for (const Option option : {Option::ranks, Option::timeout}) {
        if (request.values.at(std::to_underlying(option)).from_variable) continue;
        if (option == Option::timeout && settings.keeps_crashed) continue;
        with_option(request, option,
                    [](const char*) { throw Error("nothing is stopped; add --debugger-stop"); });
    }
}

/// As with the other qualifiers, a variable may be set for all of a script's steps.
void refuse_idle_report_options(const OptionValues& request, const Settings& settings) {
    const auto needs = [&](Option option, bool is_met, const char* remedy) {
        if (!is_met && !request.values.at(std::to_underlying(option)).from_variable)
            with_option(request, option, [&](const char*) { throw Error("{}", remedy); });
    };
    needs(Option::on_hang, settings.hang || settings.on_hang.action == OnHang::Action::report,
          "no hang is looked for; add --debugger-hang");
    needs(Option::report, settings.has_reports(),
          "nothing is reported; add --debugger-crash or --debugger-hang");
    needs(Option::cores, settings.report_folder.has_value(), "they need a folder; add --debugger-report");
}

}  // namespace

OnHang OnHang::parse(std::string_view text) {
    constexpr std::array<std::string_view, 4> actions{"report", "stop", "cancel", "requeue"};
    const std::string lower = lower_case(text);
    const std::vector<std::string_view> words = split(lower, "+, ");
    const auto* action = words.empty() ? actions.end() : std::ranges::find(actions, words.front());
    if (action == actions.end() || words.size() > 2 || (words.size() == 2 && words.back() != "blocked"))
        throw Error("{} is none of report, stop, cancel and requeue, with or without +blocked",
                    in_quotes(text));
    return {static_cast<Action>(action - actions.begin()), words.size() == 2};
}

Settings Settings::parse(const OptionValues& request) {
    Settings settings;
    settings.has_components = request.may_be_incomplete;
    bool has_timeout = false;
    with_option(request, Option::stop, [&](const char* text) { settings.stop = parse_switch(text); });
    with_option(request, Option::stop_at,
                [&](const char* text) { settings.stop_at = BreakpointSpec::parse(text); });
    with_option(request, Option::stop_if, [&](const char* text) {
        settings.stop_at.condition = TypedExpression(text).text();
        const bool is_from_variable = request.values.at(std::to_underlying(Option::stop_if)).from_variable;
        if (settings.stop_at.empty() && !is_from_variable && !request.may_be_incomplete)
            throw Error("it needs a place; add --debugger-stop-at");
    });
    with_option(request, Option::program, [&](const char* text) { settings.program = parse_name(text); });
    settings.stop |= !settings.stop_at.empty();
    with_option(request, Option::ranks, [&](const char* text) { settings.ranks = RankSet::parse(text); });
    with_option(request, Option::timeout, [&](const char* text) {
        settings.timeout = parse_time_limit(text);
        has_timeout = true;
    });
    with_option(request, Option::proctable, [&](const char* text) {
        expand_output_path(text, {});
        settings.proctable = text;
    });
    with_option(request, Option::crash, [&](const char* text) {
        settings.keeps_crashed = strcasecmp(text, "stop") == 0;
        if (!settings.keeps_crashed && !means_on(text))
            throw Error("{} is neither stop, 1 nor 0", in_quotes(text));
        settings.reports_crashes = true;
    });
    with_option(request, Option::hang, [&](const char* text) { settings.hang = parse_time_limit(text); });
    with_option(request, Option::mpi, [&](const char* text) { settings.records_mpi = parse_switch(text); });
    with_option(request, Option::report, [&](const char* text) {
        expand_output_path(text, {});
        settings.report_folder = with_variables_expanded(text);
    });
    with_option(request, Option::cores, [&](const char* text) {
        CoreChoice::parse(text);
        settings.cores = text;
    });
    with_option(request, Option::on_hang, [&](const char* text) { settings.on_hang = OnHang::parse(text); });
    // Slurm empties a job's output when it starts it again.
    if (settings.on_hang.action == OnHang::Action::requeue && settings.hang && !settings.report_folder)
        settings.report_folder = "debugger-stop-%j";
    if (!request.may_be_incomplete) refuse_idle_report_options(request, settings);

    settings.timeout_was_given = has_timeout || request.site_timeout != nullptr;
    if (!has_timeout) settings.timeout = site_timeout(request, settings);
    if (!settings.stop && !request.may_be_incomplete) refuse_idle_qualifiers(request, settings);
    return settings;
}

std::string Settings::place(bool with_condition) const {
    if (stop_at.empty()) return program.empty() ? "exec" : "the exec of " + program;
    return stop_at.location() + (program.empty() ? "" : " in " + program) +
           (stop_at.condition.empty() || !with_condition ? "" : " with " + stop_at.condition);
}

std::optional<std::string> check_choice(std::string_view option, const RankSet& chosen,
                                        std::size_t rank_count) {
    const RankSet all = RankSet::first(rank_count);
    const RankSet beyond = chosen.without(all);
    if (beyond.empty() || chosen == RankSet::all()) return std::nullopt;
    return fmt::format("{}: the step has no {}; it has {}", option, beyond.described(), all.described());
}

std::optional<std::string> Settings::check_ranks(std::size_t rank_count) const {
    return check_choice("--debugger-ranks", ranks_to_stop(), rank_count);
}

std::string Settings::timeout_message() const {
    return fmt::format("timeout after {}: continuing the ranks that no debugger has",
                       format_duration(timeout.value_or(Duration())));
}

Plan Settings::plan(std::string_view token) const {
    return {.token = std::string(token),
            .program = program,
            .stop_at = stop_at,
            .reports_crashes = reports_crashes,
            .keeps_crashed = keeps_crashed,
            .crash_timeout = crash_timeout(),
            .hang = hang,
            .launchers = stop_is_for_tool ? Launchers::are_ranks : Launchers::are_followed,
            .launched_to_stop = ranks_to_stop(),
            .records_mpi = records_mpi,
            .saves_reports = report_folder.has_value()};
}

}  // namespace debugger_stop
