#include <gmock/gmock.h>

/// With a status of its own if a test was skipped, so that its suite does not show as passed.
int main(int argc, char** argv) {
    constexpr int skipped = 77;
    testing::InitGoogleMock(&argc, argv);
    if (RUN_ALL_TESTS() != 0) return 1;
    return testing::UnitTest::GetInstance()->skipped_test_count() > 0 ? skipped : 0;
}
