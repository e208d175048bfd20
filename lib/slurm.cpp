#include "debugger_stop/slurm.hpp"

#include <cstdlib>
#include <memory>
#include <span>

#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>

#include "debugger_stop/error.hpp"
#include "debugger_stop/text.hpp"

// Every Slurm from 22.05 to 26.05 exports these, but its installed headers leave them out.
extern "C" {
extern slurm_conf_t slurm_conf;
char* slurm_conf_get_nodeaddr(const char* node_name);
char* slurm_xstrdup(const char* text);
void slurm_xfree(void** pointer);
}

namespace debugger_stop::slurm {
namespace {

// hostlist_t was a pointer until 23.11, and is the struct itself since.
using Hostlist = std::unique_ptr<std::remove_pointer_t<hostlist_t>, decltype(&slurm_hostlist_destroy)>;

Hostlist make_hostlist(const char* list) { return {slurm_hostlist_create(list), &slurm_hostlist_destroy}; }

}  // namespace

std::string fold_hosts(const std::vector<std::string>& hosts) {
    const Hostlist list = make_hostlist(nullptr);
    std::size_t longest = 16;
    for (const std::string& host : hosts) {
        slurm_hostlist_push_host(list.get(), host.c_str());
        longest += host.size() + 3;
    }
    slurm_hostlist_uniq(list.get());
    std::string folded(longest, '\0');
    slurm_hostlist_ranged_string(list.get(), folded.size(), folded.data());
    return folded.erase(folded.find('\0'));
}

std::vector<std::string> expand_hosts(const std::string& list) {
    const Hostlist parsed = make_hostlist(list.c_str());
    if (!parsed) throw Error("{} is not a list of nodes; write one such as n[1-4],gpu7", in_quotes(list));
    std::vector<std::string> hosts;
    while (char* host = slurm_hostlist_shift(parsed.get())) {
        hosts.emplace_back(host);
        std::free(host);
    }
    return hosts;
}

std::optional<std::string> node_address(const std::string& node) {
    void* address = slurm_conf_get_nodeaddr(node.c_str());
    if (address == nullptr) return std::nullopt;
    std::string copy = static_cast<const char*>(address);
    slurm_xfree(&address);
    return copy;
}

std::optional<PortRange> srun_port_range() {
    const std::uint16_t* ports = slurm_conf.srun_port_range;
    return ports != nullptr ? std::optional(PortRange{ports[0], ports[1]}) : std::nullopt;
}

bool uses_ipv6() {
#ifdef CONF_FLAG_IPV6_ENABLED
    return (slurm_conf.conf_flags & CONF_FLAG_IPV6_ENABLED) != 0;
#else
    return (slurm_conf.conf_flags & CTL_CONF_IPV6_ENABLED) != 0;
#endif
}

bool signal_step(StepId step, int signal) {
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 11, 0)
    return slurm_kill_job_step(step.job, step.step, signal, 0) == SLURM_SUCCESS;
#else
    return slurm_kill_job_step(step.job, step.step, signal) == SLURM_SUCCESS;
#endif
}

Job load_job(std::uint32_t id) {
    job_info_msg_t* reply = nullptr;
    const int result = slurm_load_job(&reply, id, SHOW_ALL);
    const std::unique_ptr<job_info_msg_t, decltype(&slurm_free_job_info_msg)> owner(reply,
                                                                                    slurm_free_job_info_msg);
    if (result != SLURM_SUCCESS) throw Error("job {}: {}", id, slurm_strerror(errno));
    // The answer also holds the other components of a heterogeneous job, or the other tasks of an array.
    for (const slurm_job_info_t& job : std::span(reply->job_array, reply->record_count)) {
        if (job.job_id != id) continue;
        const bool is_component = job.het_job_id != 0;
        return {id, is_component ? job.het_job_id : id, is_component ? job.het_job_offset : 0,
                (job.job_state & JOB_STATE_BASE) == JOB_SUSPENDED};
    }
    throw Error("there is no job {}", id);
}

char* duplicate_for_slurm(const char* text) { return slurm_xstrdup(text); }

}  // namespace debugger_stop::slurm
