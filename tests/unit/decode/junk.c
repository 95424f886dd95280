/*
 * Bits that hardware does not vouch for never reach a record: random samples read the same with
 * other values in all of them. The rules are restated here by bit number, apart from the decoder.
 */
#include "record.h"

#define ROUNDS 4000
#define ALL    UINT64_MAX

static const unsigned cpus[] = { K10,  BOBCAT, BULLDOZER, STEAMROLLER, EXCAVATOR, JAGUAR,
				 ZEN2, MILAN,  VERMEER,   ZEN4,        ZEN5,      ZEN6 };

static bool bit(uint64_t value, unsigned number)
{
	return value >> number & 1;
}

static uint64_t unless(bool valid, uint64_t bits)
{
	return valid ? 0 : bits;
}

static uint64_t data2_junk(unsigned cpu, uint64_t caps, const uint64_t *value)
{
	uint64_t data3 = value[RAW_OP_DATA3];
	bool spoilt = cpu == MILAN && (bit(data3, 16) || bit(data3, 21));
	bool has_l2_miss = cpu >= STEAMROLLER;
	bool has_source = bit(data3, 0) && bit(data3, 7) && (bit(data3, 20) || !has_l2_miss);
	uint64_t junk = BIT64(3) | BITS64(63, 10) | unless(bit(caps, 11), BITS64(7, 6)) |
			unless(bit(caps, 16), BITS64(9, 8)) | unless(bit(data3, 1), BIT64(8));

	if (spoilt || (cpu == BOBCAT && bit(data3, 13)))
		return ALL;
	if (bit(data3, 14))
		return junk | BITS64(5, 4) | BIT64(9);
	return junk | unless(has_source, ~BIT64(8)) |
	       unless(cpu != BOBCAT && cpu != JAGUAR, BITS64(5, 4)) |
	       unless(cpu != MILAN && cpu != VERMEER, BIT64(5));
}

static uint64_t data3_junk(unsigned cpu, uint64_t caps, uint64_t data3)
{
	bool linear = bit(data3, 17), physical = bit(data3, 18);
	bool spoilt = cpu == MILAN && (bit(data3, 16) || bit(data3, 21));

	return unless(linear && (physical || !bit(caps, 19)), BITS64(3, 2)) |
	       unless(bit(caps, 19) ? physical : linear, BITS64(5, 4)) |
	       unless(linear && !bit(caps, 19), BIT64(6) | BIT64(19)) |
	       unless(cpu < ZEN2, BITS64(12, 9)) |
	       unless(!bit(data3, 14), BIT64(7) | BIT64(20) | BITS64(47, 32)) |
	       unless(cpu >= STEAMROLLER, BITS64(31, 20) | BITS64(63, 48)) |
	       unless(!spoilt, BIT64(20) | BITS64(31, 26)) |
	       unless(bit(data3, 0) && bit(data3, 7), BITS64(47, 32)) |
	       unless(physical || !bit(caps, 11), BITS64(63, 48));
}

static void op_junk(unsigned cpu, const uint64_t *value, uint64_t *junk)
{
	uint64_t caps = amd_cpu(cpu).ibs_caps;
	uint64_t data = value[RAW_OP_DATA], data3 = value[RAW_OP_DATA3];
	bool memory = bit(data3, 0) || bit(data3, 1);

	junk[RAW_OP_CTL] = BITS64(63, 27) | unless(bit(caps, 6), BITS64(26, 20));
	junk[RAW_OP_RIP] = unless(!bit(caps, 7) || !bit(data, 38), ALL);
	junk[RAW_OP_DATA] = BITS64(63, 41) | unless(bit(data, 37), BITS64(36, 32)) |
			    unless(cpu <= BULLDOZER, BITS64(33, 32)) |
			    unless(bit(caps, 7), BIT64(38)) | unless(bit(caps, 8), BIT64(39)) |
			    unless(cpu == EXCAVATOR || cpu >= ZEN2, BIT64(40));
	junk[RAW_OP_DATA2] = memory ? data2_junk(cpu, caps, value) : ALL;
	junk[RAW_OP_DATA3] = memory ? data3_junk(cpu, caps, data3) : BITS64(63, 2);
	junk[RAW_DC_LINADDR] = unless(memory && bit(data3, 17), ALL);
	junk[RAW_DC_PHYSADDR] =
		BITS64(63, 52) |
		unless(memory && bit(data3, 18) && (bit(data3, 17) || !bit(caps, 11)), ALL);
	junk[RAW_BRANCH_TARGET] = unless(bit(caps, 5) && bit(data, 37) && cpu != BULLDOZER, ALL);
	junk[RAW_OP_DATA4] = BITS64(63, 1) | unless(bit(caps, 10) && bit(data3, 0), ALL);
}

static void fetch_junk(unsigned cpu, const uint64_t *value, uint64_t *junk)
{
	uint64_t caps = amd_cpu(cpu).ibs_caps;
	bool completed = bit(value[RAW_FETCH_CTL], 50), physical = bit(value[RAW_FETCH_CTL], 52);
	bool has_status = physical || cpu != ZEN6;

	junk[RAW_FETCH_CTL] = BITS64(63, 62) | unless(physical, BITS64(54, 53)) |
			      unless(cpu != MILAN, BIT64(51)) |
			      unless(completed && (cpu == EXCAVATOR || cpu >= ZEN2), BIT64(58)) |
			      unless(bit(caps, 11), BITS64(61, 59)) |
			      unless(has_status, BITS64(47, 32) | BIT64(51) | BITS64(61, 55));
	junk[RAW_FETCH_PHYSADDR] = BITS64(63, 52) | unless(physical, ALL);
	junk[RAW_FETCH_EXTD_CTL] =
		BITS64(63, 16) | unless(bit(caps, 9) && completed && has_status, ALL);
}

static uint64_t random_bits(GRand *random)
{
	uint64_t high = g_rand_int(random);

	return high << 32 | g_rand_int(random);
}

static void check_unit(uint32_t registers,
		       void (*find_junk)(unsigned, const uint64_t *, uint64_t *))
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);

	for (size_t round = 0; round < ROUNDS * G_N_ELEMENTS(cpus); round++) {
		unsigned cpu = cpus[round % G_N_ELEMENTS(cpus)];
		struct ibs_registers raw = { .present = registers };
		uint64_t junk[RAW_COUNT] = { 0 };

		for (size_t i = 0; i < RAW_COUNT; i++)
			raw.value[i] = random_bits(random);
		raw.value[RAW_OP_CTL] |= BIT64(18);
		raw.value[RAW_FETCH_CTL] |= BIT64(49);
		find_junk(cpu, raw.value, junk);

		g_autofree char *before = decode_to_line(cpu, &raw);
		for (size_t i = 0; i < RAW_COUNT; i++)
			raw.value[i] ^= junk[i] & random_bits(random);
		g_autofree char *after = decode_to_line(cpu, &raw);

		assert_non_null(before);
		if (g_strcmp0(before, after) != 0)
			fail_msg("junk shows on CPU %x:\n%s%s", cpu, before, after);
	}
}

TEST(junk_never_shows_in_an_op_sample)
{
	check_unit(BIT32(RAW_FETCH_CTL) - 1, op_junk);
}

TEST(junk_never_shows_in_a_fetch_sample)
{
	check_unit(BIT32(RAW_COUNT) - BIT32(RAW_FETCH_CTL), fetch_junk);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(junk_never_shows_in_an_op_sample),
		cmocka_unit_test(junk_never_shows_in_a_fetch_sample),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
