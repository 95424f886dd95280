#include "build_id.h"

#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/stat.h>

/* Far above what linkers make; they bound the work that a strange file can cause. */
#define MOST_SEGMENTS 64
#define LONGEST_NOTES 65536U
#define LONGEST_ID    64U

DEFINE_CLEANUP(Elf *, elf_end);

static char *hex_of(const uint8_t *bytes, size_t size)
{
	GString *hex = g_string_sized_new(2 * size);

	for (size_t i = 0; i < size; i++)
		g_string_append_printf(hex, "%02x", bytes[i]);
	return g_string_free(hex, false);
}

static char *find_in_notes(Elf *elf, const GElf_Phdr *segment)
{
	Elf_Data *notes = elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz,
					       segment->p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
	size_t next = 0, name, id;
	GElf_Nhdr note;

	while (notes && (next = gelf_getnote(notes, next, &note, &name, &id)) > 0) {
		const uint8_t *bytes = notes->d_buf;

		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    memcmp(bytes + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0 &&
		    note.n_descsz > 0 && note.n_descsz <= LONGEST_ID)
			return hex_of(bytes + id, note.n_descsz);
	}
	return NULL;
}

static char *find_in_file(int fd)
{
	(void)elf_version(EV_CURRENT);

	CLEANUP(elf_end) Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	GElf_Ehdr header;
	GElf_Phdr segment;
	char *id = NULL;

	if (!gelf_getehdr(elf, &header) || header.e_phnum > MOST_SEGMENTS)
		return NULL;
	for (int i = 0; !id && i < header.e_phnum && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_NOTE && segment.p_filesz <= LONGEST_NOTES)
			id = find_in_notes(elf, &segment);
	return id;
}

char *build_id_read(const char *path, uint64_t inode)
{
	/* Opening a device or a pipe has effects, so the file is first only pointed at. */
	CLEANUP(close) int handle = open(path, O_PATH | O_CLOEXEC);
	struct stat status;

	if (handle < 0 || fstat(handle, &status) < 0 || !S_ISREG(status.st_mode) ||
	    status.st_ino != inode)
		return NULL;

	g_autofree char *same_file = g_strdup_printf("/proc/self/fd/%d", handle);
	CLEANUP(close) int fd = open(same_file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return fd < 0 ? NULL : find_in_file(fd);
}
