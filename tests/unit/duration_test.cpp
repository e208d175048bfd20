#include "debugger_stop/base/duration.hpp"

#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

TEST(TimeLimit, TakesUnits) {
    EXPECT_EQ(parse_time_limit("90s"), 90s);
    EXPECT_EQ(parse_time_limit(" 10 Min "), 10min);
    EXPECT_EQ(parse_time_limit("1h30m"), 90min);
    EXPECT_EQ(parse_time_limit("1.5 hours"), 90min);
    EXPECT_EQ(parse_time_limit("0.0001s"), 1ms);
}

TEST(TimeLimit, TakesEachOfSlurmsForms) {
    EXPECT_EQ(parse_time_limit("5"), 5min);
    EXPECT_EQ(parse_time_limit("5:07"), 5min + 7s);
    EXPECT_EQ(parse_time_limit("1:05:07"), 1h + 5min + 7s);
    EXPECT_EQ(parse_time_limit("2-3"), 51h);
    EXPECT_EQ(parse_time_limit("2-3:04"), 51h + 4min);
    EXPECT_EQ(parse_time_limit("2-3:04:05"), 51h + 4min + 5s);
    for (const char* none : {"0", "0s", "UNLIMITED", "infinite"})
        EXPECT_EQ(parse_time_limit(none), std::nullopt);
}

TEST(TimeLimit, RefusesTheRest) {
    for (const char* text :
         {"", "soon", "-5", "1:2:3:4", "1::2", "5:", "1.5", "1h30", "s", "1.2.3s", "5 parsecs"}) {
        EXPECT_THAT(error_of([&] { parse_time_limit(text); }), HasSubstr("is not a time")) << text;
    }
    EXPECT_THAT(error_of([] { parse_time_limit("99999999999999999999999d"); }),
                HasSubstr("more than 365 days"));
}

TEST(TimeLimit, IsShownInItsLargestWholeUnit) {
    EXPECT_EQ(format_duration(500ms), "0.5 s");
    EXPECT_EQ(format_duration(90s), "90 s");
    EXPECT_EQ(format_duration(90min), "90 min");
    EXPECT_EQ(format_duration(2h), "2 h");
}

}  // namespace
}  // namespace debugger_stop
