// One call of the program's on its way to MPI, and the handlers that record each kind.
#pragma once

#include "recorder/ledger.hpp"

namespace debugger_stop::recorder {

/// Every function is passed on with as many words as the longest takes. The caller clears the stack, so those
/// beyond its own do no harm.
#define TWELVE(X) X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7), X(8), X(9), X(10), X(11)

struct Call {
    std::array<Word, 12> arguments;
    void* target;
    const char* function;
    void* volatile return_address;  ///< The agent reads it here.
    void* stack_pointer;
    void* frame_pointer;
    bool has_large_counts;
    Scope scope;
    recording::Call* record = nullptr;

    int pass_on() const {
#define TYPE(number) Word
#define VALUE(number) arguments[number]
        return reinterpret_cast<int (*)(TWELVE(TYPE))>(target)(TWELVE(VALUE));
#undef VALUE
#undef TYPE
    }

    int number(std::size_t at) const { return static_cast<int>(arguments[at]); }
    Word handle(std::size_t at) const { return abi.handle(arguments[at]); }
    // These two are for arguments that are pointers.
    int number_at(std::size_t at, std::size_t index = 0) const {
        return reinterpret_cast<const int*>(arguments[at])[index];
    }
    Word handle_at(std::size_t at) const { return abi.handle_at(arguments[at]); }

    /// Has MPI fill in `ours` if the program wants no status.
    Word status(std::size_t at, void* ours) {
        if (arguments[at] == abi.status_ignore) arguments[at] = reinterpret_cast<Word>(ours);
        return arguments[at];
    }

    /// Passes the call on between two Updates. `after` runs only if it has succeeded.
    template <typename Before, typename After>
    [[gnu::always_inline]] int recorded(Before before, After after) {
        {
            const Update update;
            begin();
            before();
        }
        const int error = pass_on();
        const Update update;
        error == 0 ? after() : give_up(State::call_failed);
        record->is_active = false;
        summary.futile_polls += record->is_poll ? 1 : 0;
        return error;
    }

    /// For a call that never waits.
    template <typename After>
    [[gnu::always_inline]] int recorded(After after) {
        const int error = pass_on();
        const Update update;
        error == 0 ? after() : give_up(State::call_failed);
        return error;
    }

private:
    void begin() {
        record = ledger.calls.data();
        while (record->is_active && record != &ledger.calls.back()) ++record;
        if (record->is_active) give_up(State::too_many_threads);
        if (record == ledger.calls.data() + summary.calls_used) ++summary.calls_used;
        record->function = reinterpret_cast<Word>(function);
        record->return_address = reinterpret_cast<Word>(return_address);
        record->stack_pointer = reinterpret_cast<Word>(stack_pointer);
        record->frame_pointer = reinterpret_cast<Word>(frame_pointer);
        record->witness = reinterpret_cast<Word>(&return_address);
        record->request_count = 0;
        record->is_active = true;
        record->is_poll = record->polled_probe.is_active = false;
    }
};

inline void give_handle(Index operation, Word handle) {
    if (operation != 0) table::set_key(ledger.operations, operation, handle);
}

enum class Form : std::uint8_t { blocking, immediate, persistent };

// messages.cpp
enum class Transfer : std::uint8_t { send, synchronous_send, receive };
int record_transfer(Call& call, Transfer transfer, Form form);
/// The arguments are the places of the receive's count and source.
int record_exchange(Call& call, std::size_t count_at, std::size_t source_at);
int record_probe(Call& call, Form form, bool takes_message);
int record_matched_receive(Call& call, Form form);
int record_type_free(Call& call);

// requests.cpp
enum class Requests : std::uint8_t { one, all, any, some };
int record_completion(Call& call, Requests which, bool is_test);
int record_start(Call& call, Requests which);
int record_cancel(Call& call);
int record_request_free(Call& call);

// collectives.cpp
enum class Collective : std::uint8_t {
    synchronizing,  ///< No rank can finish before all have started.
    rooted,         ///< The argument before the communicator is a root.
    other,
};
/// `place` is that of the communicator among the arguments.
int record_collective(Call& call, Collective kind, std::size_t place, Form form);

enum class Constructor : std::uint8_t {
    copy,
    immediate_copy,
    part,
    of_group,  ///< Only the members of the new one call it.
    bridge,
};
int record_constructor(Call& call, Constructor kind, std::size_t result_at);
int record_comm_free(Call& call);
int record_comm_set_name(Call& call);

}  // namespace debugger_stop::recorder
