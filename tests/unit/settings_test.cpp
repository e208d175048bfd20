#include "spank/starter/settings.hpp"

#include <utility>

#include "spank/starter/output_path.hpp"
#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

OptionValues request_of(std::initializer_list<std::pair<Option, OptionValues::Value>> values) {
    OptionValues request;
    for (const auto& [option, value] : values) request.values.at(std::to_underlying(option)) = value;
    return request;
}

TEST(Settings, TheUsersTimeoutBeatsTheSites) {
    OptionValues request = request_of({{Option::stop, {""}}});
    request.site_timeout = "1h";
    EXPECT_EQ(Settings::parse(request).timeout, 1h);
    request = request_of({{Option::stop, {""}}, {Option::timeout, {"0"}}});
    request.site_timeout = "1h";
    EXPECT_EQ(Settings::parse(request).timeout, std::nullopt);
}

TEST(Settings, AnErrorNamesWhereTheValueCameFrom) {
    EXPECT_EQ(error_of([] { Settings::parse(request_of({{Option::stop, {"maybe", true}}})); }),
              "SLURM_DEBUGGER_STOP: 'maybe' is neither 1 nor 0");
    OptionValues request = request_of({{Option::stop, {""}}});
    request.site_timeout = "later";
    EXPECT_THAT(error_of([&] { Settings::parse(request); }), HasSubstr("timeout= in plugstack.conf"));
}

TEST(Settings, AQualifierMayWaitForALaterComponent) {
    OptionValues request = request_of({{Option::ranks, {"1"}}});
    EXPECT_THAT(error_of([&] { Settings::parse(request); }), HasSubstr("nothing is stopped"));
    request.may_be_incomplete = true;
    EXPECT_EQ(Settings::parse(request).ranks, RankSet::parse("1"));
}

TEST(OutputPath, OfAReportHasTheVariablesThatSbatchLeavesAlone) {
    setenv("DEBUGGER_STOP_TEST", "/scratch/100%", 1);
    EXPECT_EQ(expand_output_path(with_variables_expanded("$DEBUGGER_STOP_TEST/%j-${DEBUGGER_STOP_UNSET}x"),
                                 {12, 3}),
              "/scratch/100%/12-DEBUGGER_STOP_UNSETx");
}

TEST(OutputPath, ExpandsAsSrunsOutputDoes) {
    EXPECT_EQ(expand_output_path("t-%j.%s-%J-%4j-100%%", {12, 3}), "t-12.3-12.3-0012-100%");
    EXPECT_THAT(error_of([] { expand_output_path("t-%N", {}); }), HasSubstr("'%N' has no meaning"));
    EXPECT_THAT(error_of([] { expand_output_path("t-%", {}); }), HasSubstr("'%' has no meaning"));
}

}  // namespace
}  // namespace debugger_stop
