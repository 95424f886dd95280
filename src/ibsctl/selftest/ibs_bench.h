/* The steps that the experiments on either IBS unit are made of. */
#pragma once

#include "base/clock.h"
#include "bench.h"

#define SHORT_PERIOD 65536U
#define WINDOW_NS    (500 * NS_PER_US) /* many short periods */
#define TRIALS       48U /* below the daemon's own limit of windows without a sample */

struct ibs_layout {
	uint32_t control, control2, address; /* registers */
	uint64_t enable, valid, count;       /* fields of the first */
};

/* By source. */
extern const struct ibs_layout ibs_layouts[];

uint64_t peek_control(struct bench *bench);
uint64_t peek_count(struct bench *bench);
bool is_latched(struct bench *bench);
bool is_masked(struct bench *bench);

/* They arm the unit with SHORT_PERIOD, and with its longest period. */
void hold_short(struct bench *bench);
void hold_long(struct bench *bench);
bool work_until_latched(struct bench *bench);
/* A unit that has latched stands still, and can raise no NMI whatever becomes of the mask. */
void hold_latched(struct bench *bench);
