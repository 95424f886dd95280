/* IBS registers to sample fields, under the validity rules and errata of the CPU that gave them. */
#pragma once

#include "cpu/info.h"

/*
 * Both fill in source, ip, mode and the fields of their unit in a zeroed @sample, and leave the
 * rest to the caller. A field whose register is missing from @raw stays absent. They return false
 * if the registers hold no sample: the valid bit is clear, or an erratum rules it out.
 */
bool ibs_op_decode(const struct cpu_info *info, const struct ibs_registers *raw,
		   struct sample *sample);
bool ibs_fetch_decode(const struct cpu_info *info, const struct ibs_registers *raw,
		      struct sample *sample);

/* The period that a control register is programmed with. */
uint64_t ibs_op_period(const struct cpu_info *info, uint64_t control);
uint64_t ibs_fetch_period(uint64_t control);
