#include "debugger_stop/inspect/runtimes/pytorch.hpp"

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/inspect/python/variables.hpp"
#include "debugger_stop/inspect/threads/pytorch_call.hpp"
#include "debugger_stop/inspect/threads/thread_wait.hpp"
#include "debugger_stop/model/libraries.hpp"
#include "debugger_stop/model/python.hpp"
#include "pytorch_queues.hpp"

namespace debugger_stop {
namespace {

/// The thread that waits in PyTorch's communication, or else the main one.
struct LeadThread {
    const ThreadStack* stack = nullptr;
    std::optional<PyTorchCall> call;
};

LeadThread find_lead(ThreadStacks& threads, StackCollector& collector) {
    for (const pid_t thread : threads.threads()) {
        if (!threads.python()->knows(thread)) continue;
        if (auto call = PyTorchCall::of(threads.of(thread), collector))
            return {&threads.of(thread), std::move(call)};
    }
    return {&threads.of(threads.space().image().main_thread())};
}

/// send and recv have their arguments still. What isend and irecv were given is not known.
void add_awaited_message(PyTorchQueues& queues, const PythonProcess& python, const LeadThread& lead) {
    const bool is_send = lead.call->kind == PyTorchCall::Kind::send;
    const Queue queue = is_send ? Queue::send : Queue::receive;
    const PythonStack& stack = lead.stack->python;
    const auto frame = lead.call->distributed_frame;
    if (!frame || stack.frames[*frame].function != (is_send ? "send" : "recv")) return;

    PythonObjects objects = python.objects();
    const auto argument = [&](std::string_view name) {
        return python_local(objects, stack.scopes[*frame], name);
    };
    const auto is_given = [&](Address value) { return value != 0 && !objects.is_a(value, "NoneType"); };
    const Address rank = argument(is_send ? "dst" : "src");
    const Address group_rank = argument(is_send ? "group_dst" : "group_src");
    const auto tag = objects.integer(argument("tag"));
    const auto peer = is_given(rank)         ? objects.integer(rank)
                      : is_given(group_rank) ? objects.integer(group_rank)
                                             : Operation::any;
    if (peer && tag)
        queues.await_message(queue, argument("group"), *peer, !is_given(rank) && is_given(group_rank),
                             static_cast<std::int32_t>(*tag));
}

/// Of the threads that run the user's code, and do not wait in the call. Nothing if there are none.
std::optional<std::uint64_t> digest_of_other_work(ThreadStacks& threads, const ThreadStack* waiting) {
    std::optional<std::uint64_t> digest;
    for (const pid_t thread : threads.threads()) {
        if (!threads.python()->knows(thread) || &threads.of(thread) == waiting) continue;
        const PythonStack& stack = threads.of(thread).python;
        const auto own = own_python_frame(stack.frames);
        if (thread == threads.space().image().main_thread() ||
            (own && author_of(stack.frames[*own]) == Author::user))
            digest = digest.value_or(0) * 31 + digest_of_python_variables(*threads.python(), stack);
    }
    return digest;
}

/// A thread that only waits for its pending collectives spins, sleeps briefly, or sleeps inside PyTorch or
/// CUDA.
bool does_something_else(ThreadStacks& threads, const LeadThread& lead, const Position& position,
                         StackCollector& collector) {
    if (lead.call) return true;
    if (!lead.stack->asleep) return computes_in_a_library(*lead.stack, collector);
    const Binary* own = position.own_location.binary;
    if (own != nullptr && (is_pytorch_library(own->name()) || is_gpu_library(own->name()))) return false;
    return !ThreadWait::of(threads, *lead.stack, position, collector).is_brief;
}

}  // namespace

RankReading PyTorch::read(const RankToRead& rank) {
    ThreadStacks threads(rank.space);
    RankReading found;
    try {
        if (threads.python() == nullptr)
            throw Error("it uses PyTorch without Python, whose tables have the groups");
        const LeadThread lead = find_lead(threads, rank.collector);
        const Position position = Position::of(*lead.stack, rank.collector);
        if (lead.call) std::tie(found.call, found.caller) = std::pair(lead.call->name, position.place());

        PyTorchQueues queues(rank, *threads.python());
        const PyTorchCall::Kind kind = lead.call ? lead.call->kind : PyTorchCall::Kind::other;
        bool is_in_the_call = lead.call.has_value();
        if (kind == PyTorchCall::Kind::send || kind == PyTorchCall::Kind::receive) {
            add_awaited_message(queues, *threads.python(), lead);
            found.mark = ThreadDigest::of(*lead.stack, position).state;
        } else if (queues.has_pending_operations()) {
            is_in_the_call = kind == PyTorchCall::Kind::collective;
            const auto [function, place] =
                queues.await_pending(is_in_the_call && lead.call->distributed_frame);
            found.call = function;
            found.caller = place != Frame() ? place : position.place();
            if (!is_in_the_call && does_something_else(threads, lead, position, rank.collector))
                found.doubt = "it has left its collective pending, and does something else";
        }
        if (!found.call.empty())
            found.other_work = digest_of_other_work(threads, is_in_the_call ? lead.stack : nullptr);
        found.reading = std::move(queues).finish();
        found.mark += found.reading.serial.value();
    } catch (const Error& error) {
        found.reading = {Queues::unavailable(error.what())};
        found.doubt = error.what();
    }
    return found;
}

}  // namespace debugger_stop
