/* The least that any program on this tracepoint can cost. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char program_license[] SEC("license") = "Dual MIT/GPL";

SEC("tp_btf/sched_switch")
int ignore_switch(void)
{
	return 0;
}
