/* From evidence to grades. Pure. */
#pragma once

#include "evidence.h"
#include "scorecard.h"

/* Marks every check that applies to the evidence's source and the sheet's origin. */
void judge_evidence(const struct evidence *evidence, struct sheet *sheet);

/* Whether two backends tell the same story of the same workloads. */
enum grade judge_agreement(const struct evidence *a, const struct evidence *b,
			   struct reason *detail);
