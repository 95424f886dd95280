/*
 * The events that need no file, encoded as in the lists of intel/perfmon. Skylake's list lacks the
 * _LOCAL and _REMOTE ones of the TOR: their filters are from its metrics.
 */
#include "catalog.h"

#define ABSENT UINT32_MAX

struct builtin {
	const char *name;
	const char *description;
	uint8_t code;
	uint32_t umasks[CHA_DIALECTS]; /* the extended umask << 8 | the umask */
	uint32_t skylake_filter1;      /* 0 for any request */
};

/* clang-format off */
static const struct builtin builtins[] = {
	{ "TOR_INSERTS.IA_HIT", "Requests of this package's cores that hit the LLC",
	  0x35, { 0x11, 0xc001fd01, 0xc001fd01 }, 0 },
	{ "TOR_INSERTS.IA_MISS", "Requests of this package's cores that miss the LLC",
	  0x35, { 0x21, 0xc001fe01, 0xc001fe01 }, 0 },
	{ "TOR_INSERTS.IA_HIT_DRD", "Demand data reads that hit the LLC",
	  0x35, { 0x11, 0xc817fd01, 0xc817fd01 }, 0x40433 },
	{ "TOR_INSERTS.IA_MISS_DRD", "Demand data reads that miss the LLC",
	  0x35, { 0x21, 0xc817fe01, 0xc817fe01 }, 0x40433 },
	{ "TOR_INSERTS.IA_MISS_DRD_LOCAL", "Demand data reads that miss, to local memory",
	  0x35, { 0x21, 0xc816fe01, 0xc816fe01 }, 0x40432 },
	{ "TOR_INSERTS.IA_MISS_DRD_REMOTE", "Demand data reads that miss, to remote memory",
	  0x35, { 0x21, 0xc8177e01, 0xc8177e01 }, 0x40431 },
	{ "TOR_OCCUPANCY.IA_MISS_DRD", "Missed demand data reads in flight, added up each clock",
	  0x36, { 0x21, 0xc817fe01, 0xc817fe01 }, 0x40433 },
	{ "TOR_OCCUPANCY.IA_MISS_DRD_LOCAL", "Misses to local memory in flight, added up each clock",
	  0x36, { 0x21, 0xc816fe01, 0xc816fe01 }, 0x40432 },
	{ "TOR_OCCUPANCY.IA_MISS_DRD_REMOTE", "Misses to remote memory in flight, added up each clock",
	  0x36, { 0x21, 0xc8177e01, 0xc8177e01 }, 0x40431 },
	{ "LLC_LOOKUP.DATA_READ", "LLC lookups for data reads; a request may make several",
	  0x34, { 0x03, 0x1bc1ff, ABSENT }, 0 },
	{ "LLC_LOOKUP.DATA_RD", "LLC lookups for data reads; a request may make several",
	  0x34, { ABSENT, ABSENT, 0x1bc1ff }, 0 },
	{ "LLC_VICTIMS.TOTAL_M", "Modified lines that the LLC evicts",
	  0x37, { 0x01, ABSENT, 0x01 }, 0 },
	{ "LLC_VICTIMS.M_STATE", "Modified lines that the LLC evicts",
	  0x37, { ABSENT, 0x01, ABSENT }, 0 },
	{ "REQUESTS.READS", "Reads of this package's memory",
	  0x50, { 0x03, 0x03, 0x03 }, 0 },
	{ "REQUESTS.READS_LOCAL", "Reads of this package's memory by itself",
	  0x50, { 0x01, 0x01, 0x01 }, 0 },
	{ "REQUESTS.READS_REMOTE", "Reads of this package's memory by other packages",
	  0x50, { 0x02, 0x02, 0x02 }, 0 },
	{ "REQUESTS.WRITES", "Writes to this package's memory",
	  0x50, { 0x0c, 0x0c, 0x0c }, 0 },
	{ "REQUESTS.WRITES_LOCAL", "Writes to this package's memory by itself",
	  0x50, { 0x04, 0x04, 0x04 }, 0 },
	{ "REQUESTS.WRITES_REMOTE", "Writes to this package's memory by other packages",
	  0x50, { 0x08, 0x08, 0x08 }, 0 },
};
/* clang-format on */

void catalog_add_builtins(struct cha_catalog *catalog)
{
	const struct cha_layout *layout = catalog->generation->layout;

	catalog_add(catalog, CHA_EVENT_PREFIX "CLOCKTICKS", "Uncore clocks",
		    cha_event_of(layout, layout->clockticks, 0));

	for (size_t i = 0; i < G_N_ELEMENTS(builtins); i++) {
		const struct builtin *builtin = &builtins[i];
		uint32_t umask = builtin->umasks[layout->dialect];
		g_autofree char *name = g_strconcat(CHA_EVENT_PREFIX, builtin->name, NULL);

		if (umask != ABSENT)
			catalog_add(catalog, name, builtin->description,
				    cha_event_of(layout, builtin->code | cha_spread_umask(umask),
						 (uint64_t)builtin->skylake_filter1 << 32));
	}
}
