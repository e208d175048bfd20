// A faulty program may write over the recorder's memory.

#include <bit>

#include "debugger_stop/base/error.hpp"
#include "lib/inspect/runtimes/recorded_queues.hpp"
#include "tests/support/bare_memory.hpp"
#include "tests/unit/unit.hpp"

namespace debugger_stop::testing {
namespace {

class DamagedRecording : public ::testing::Test {
protected:
    struct NoMemory final : BareMemory {
        std::string read(Address /*address*/, std::size_t /*size*/) const override { return ""; }
    };

    /// Of a rank with one receive, and with none of the communicators but the unknown one, which is 0.
    static Queues queues_with(recording::Flag is_active, recording::Index communicator) {
        RecordingCopy copy;
        copy.communicators.resize(1);
        copy.operations.push_back({.is_used = true,
                                   .value = {.communicator = communicator,
                                             .kind = recording::Operation::Kind::receive,
                                             .is_active = is_active}});
        const NoMemory image;
        BinaryCache binaries(Binary::SymbolSource::own_file);
        AddressSpace space(image, binaries);
        StackCollector collector;
        Pool<Frame> places;
        return queues_in(copy, {}, {0, space, collector, places, true}).queues;
    }
};

TEST_F(DamagedRecording, AnyByteButZeroIsTrue) {
    EXPECT_EQ(queues_with(false, 0).operations.size(), 0);
    EXPECT_EQ(queues_with(std::bit_cast<recording::Flag>(std::uint8_t{0xfe}), 0).operations.size(), 1);
}

TEST_F(DamagedRecording, ACommunicatorOutsideTheTableIsAnError) { EXPECT_THROW(queues_with(true, 1), Error); }

}  // namespace
}  // namespace debugger_stop::testing
