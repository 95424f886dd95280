/* Short words for talking to a simulator. Register values are spelled out, as the manuals do. */
#pragma once

#include "test.h"

#include "base/clock.h"
#include "sim/sim.h"

#define SIM(name, spec) CLEANUP(msr_backend_free) struct msr_backend *name = open_sim(spec)

#define FETCH_CTL 0xc0011030U
#define OP_CTL    0xc0011033U
#define OP_RIP    0xc0011034U
#define OP_CTL2   0xc001103eU
#define LVT       0x850U
#define OP_EN     BIT64(17)
#define OP_VAL    BIT64(18)

static inline struct msr_backend *open_sim(const char *spec)
{
	g_autofree char *virtual = g_strconcat(spec, ",virtual", NULL);
	struct msr_backend *sim = NULL;
	struct reason why;

	if (sim_open(virtual, &sim, &why) < 0)
		fail_msg("%s", why.text);
	return sim;
}

static inline void configure(struct msr_backend *sim, const char *options)
{
	struct reason why;

	if (sim_configure(sim, options, &why) < 0)
		fail_msg("%s", why.text);
}

/* These act on CPU 0. */

static inline uint64_t get(struct msr_backend *sim, uint32_t reg)
{
	uint64_t value = 0;

	assert_int_equal(msr_read(sim, 0, reg, &value), 0);
	return value;
}

static inline void put(struct msr_backend *sim, uint32_t reg, uint64_t value)
{
	assert_int_equal(msr_write(sim, 0, reg, value), 0);
}

static inline bool is_absent(struct msr_backend *sim, uint32_t reg)
{
	uint64_t value;

	return msr_read(sim, 0, reg, &value) == -EIO;
}

static inline struct sim_counters counters(struct msr_backend *sim)
{
	return sim_counters(sim, SIM_ALL_CPUS);
}

static inline void assert_blameless(struct msr_backend *sim)
{
	g_autofree char *text = sim_violations(sim);

	assert_string_equal(text, "");
	assert_int_equal(counters(sim).stray_nmis, 0);
}

static inline void assert_violation(struct msr_backend *sim, const char *words)
{
	g_autofree char *text = sim_violations(sim);

	assert_contains(text, words);
}
