/* The least that any program on this tracepoint can cost, and any that needs the time. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char program_license[] SEC("license") = "Dual MIT/GPL";

SEC("tp_btf/sched_switch")
int ignore_switch(void)
{
	return 0;
}

SEC("tp_btf/sched_switch")
int read_clock(void)
{
	(void)bpf_ktime_get_ns();
	return 0;
}
