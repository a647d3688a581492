// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwinder/unwind.h"

#include <elfutils/libdwelf.h>
#include <unistd.h>

#include "common/base/table.h"
#include "common/model/user_stack.h"
#include "unwinder/frame_names.h"

/* Whose files stay open and parsed. */
#define SPACES_MAX 16
#define FRAMES_MAX 64
#define PLACES_MAX 16384

#ifdef __aarch64__
#define MACHINE EM_AARCH64
#define N_DWARF_REGISTERS 32
#define PLACE_IN_COPY(number) (number)
#else
#define MACHINE EM_X86_64
#define N_DWARF_REGISTERS 17
/* rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15, and rip. */
#define PLACE_IN_COPY(number)                                                                                \
	(((const uint8_t[]){ 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16 })[number])
#endif

/* One of libdw's modules. */
struct loaded_file {
	struct unwinder *unwinder;
	/* The mapping's, and an address in it. */
	uint64_t serial, address;
	struct loaded_file *next;
};

/* What libdw knows of one process. */
struct space {
	uint64_t process;
	Dwfl *dwfl;
	struct loaded_file *files;
	bool is_attached;
};

/* To name an address takes far longer than to unwind its frame. */
struct place {
	struct place_key {
		uint64_t mapping, address;
	} key;
	struct named_code code;
};

struct unwinder {
	int socket;
	struct table *spaces, *places;

	/* Of the job. */
	const struct user_copy *copy;
	struct space *space;
	/* Of NAME_MAX_BYTES. */
	char *stack;
	/* The latest file whose build id the stack has. */
	Dwfl_Module *identified;
	size_t depth;
	bool is_in_jit;
	/* The next frame has the address at which it was stopped, and none to return to. */
	bool is_interrupted;
	/* libdw takes a return address that it cannot read for the end of the stack. */
	bool lacks_memory;
	/* The space has a file that is no longer mapped. */
	bool is_stale;
};

struct unwinder *unwinder_new(int socket)
{
	struct unwinder *unwinder = NEW(struct unwinder, 1);

	(void)elf_version(EV_CURRENT);
	unwinder->socket = socket;
	unwinder->spaces = table_new(sizeof(uint64_t), sizeof(struct space), SPACES_MAX);
	unwinder->places = table_new(sizeof(struct place_key), sizeof(struct place), PLACES_MAX);
	return unwinder;
}

static bool has_build_id(int fd, const void *wanted, size_t size)
{
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	const void *id;
	bool has_it =
		elf && dwelf_elf_gnu_build_id(elf, &id) == (ssize_t)size && memcmp(id, wanted, size) == 0;

	elf_end(elf);
	return has_it;
}

static int find_debug_file(Dwfl_Module *module, void **data, UNUSED const char *name, UNUSED Dwarf_Addr base,
			   UNUSED const char *file_name, const char *link, GElf_Word checksum,
			   UNUSED char **ret_name)
{
	const struct loaded_file *file = *data;
	struct question question = { .what = ASK_DEBUG_FILE, .address = file->address };
	const unsigned char *id;
	int size = dwfl_module_build_id(module, &id, &(GElf_Addr){ 0 }), fd = -1;

	/* With no checksum libdw wants the part that several debug files share, which it then finds by
	 * itself. */
	if (size <= 0 || size > BUILD_ID_BYTES_MAX || (link && !checksum))
		return -1;
	frame_build_id(module, question.build_id);
	(void)snprintf(question.text, sizeof(question.text), "%s", link ?: "");
	for (; fd < 0 && question.place < DEBUG_PLACES; question.place++) {
		(void)message_ask(file->unwinder->socket, &question, &fd);
		if (fd >= 0 && !has_build_id(fd, id, (size_t)size))
			close_fd(&fd);
	}
	return fd;
}

/* What the loader has added to the file's addresses. */
static bool find_bias(int fd, const struct reply *mapping, uint64_t address, uint64_t *ret)
{
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	uint64_t offset = mapping->offset + (address - mapping->start);
	GElf_Ehdr header;
	GElf_Phdr segment;
	bool is_found = false;

	if (gelf_getehdr(elf, &header) && header.e_machine == MACHINE && gelf_getclass(elf) == ELFCLASS64)
		for (int i = 0; !is_found && gelf_getphdr(elf, i, &segment); i++)
			if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
			    offset - segment.p_offset < segment.p_filesz) {
				*ret = address - (segment.p_vaddr + (offset - segment.p_offset));
				is_found = true;
			}
	elf_end(elf);
	return is_found;
}

static Dwfl_Module *load_file(struct unwinder *unwinder, uint64_t address)
{
	struct space *space = unwinder->space;
	int fd;
	struct reply mapping = message_ask(unwinder->socket,
					   &(struct question){ .what = ASK_FILE, .address = address }, &fd);
	uint64_t bias;
	void **data;

	if (fd < 0 || !find_bias(fd, &mapping, address, &bias)) {
		close_fd(&fd);
		return NULL;
	}
	dwfl_report_begin_add(space->dwfl);

	Dwfl_Module *module = dwfl_report_elf(space->dwfl, mapping.name, mapping.name, fd, bias, true);

	(void)dwfl_report_end(space->dwfl, NULL, NULL);
	if (!module) {
		close_fd(&fd);
		return NULL;
	}

	struct loaded_file *file = NEW(struct loaded_file, 1);

	*file = (struct loaded_file){ unwinder, mapping.serial, address, space->files };
	(void)dwfl_module_info(module, &data, NULL, NULL, NULL, NULL, NULL, NULL);
	*data = space->files = file;
	return module;
}

/* libdw would also give a module that ends just before the address. */
static Dwfl_Module *find_loaded(const struct space *space, uint64_t address, const struct loaded_file **ret)
{
	Dwfl_Module *module = dwfl_addrmodule(space->dwfl, address);
	Dwarf_Addr start = 0, end = 0;
	void **data = NULL;

	(void)dwfl_module_info(module, &data, &start, &end, NULL, NULL, NULL, NULL);
	*ret = data ? *data : NULL;
	return *ret && address >= start && address < end ? module : NULL;
}

/* NULL unless it is code in a file that can be read. `ret_mapping` is 0 if it is no code at all. */
static Dwfl_Module *find_module(struct unwinder *unwinder, uint64_t address, uint64_t *ret_mapping)
{
	struct reply mapping = message_ask(
		unwinder->socket, &(struct question){ .what = ASK_MAPPING, .address = address }, NULL);
	const struct loaded_file *file;
	Dwfl_Module *module = find_loaded(unwinder->space, address, &file);

	*ret_mapping = mapping.serial;
	if (!mapping.serial || !mapping.is_file)
		return NULL;
	if (!module)
		return load_file(unwinder, address);
	unwinder->is_stale |= file->serial != mapping.serial;
	return unwinder->is_stale ? NULL : module;
}

/* Without them libdw would guess by the frame pointer. */
static bool has_unwinding_rules(Dwfl_Module *module, uint64_t address, bool *ret_is_signal)
{
	static typeof(dwfl_module_eh_cfi) *const tables[] = { dwfl_module_eh_cfi, dwfl_module_dwarf_cfi };

	FOREACH (table, tables) {
		Dwarf_Addr bias;
		Dwarf_CFI *rules = (*table)(module, &bias);
		Dwarf_Frame *frame;

		if (rules && dwarf_cfi_addrframe(rules, address - bias, &frame) == 0) {
			(void)dwarf_frame_info(frame, NULL, NULL, ret_is_signal);
			free(frame);
			return true;
		}
	}
	return false;
}

/* Returns false if there is no more room. */
static bool add_frames(struct unwinder *unwinder, const char *frames, const char *build_id)
{
	size_t used = strlen(unwinder->stack);
	AUTO(string) text = xasprintf("%s%s", used ? ";" : "", frames);

	if (*build_id)
		append(&text, " (build id %s)", build_id);
	if (used + strlen(text) >= NAME_MAX_BYTES - 1 - sizeof(FRAME_CUT))
		return false;
	memcpy(unwinder->stack + used, text, strlen(text) + 1);
	return true;
}

static bool add_file_frames(struct unwinder *unwinder, Dwfl_Module *module, struct place_key key)
{
	char build_id[2 * BUILD_ID_BYTES_MAX + 1] = "";

	if (!table_find(unwinder->places, &key) && table_is_full(unwinder->places))
		free(((struct place *)table_first(unwinder->places))->code.frames);

	struct place *place = table_put_evicting(unwinder->places, &key);

	if (!place->code.frames)
		place->code = frame_name(module, key.address);
	if (place->code.is_bare && unwinder->identified != module)
		frame_build_id(unwinder->identified = module, build_id);
	return add_frames(unwinder, place->code.frames, build_id);
}

static bool add_jit_frame(struct unwinder *unwinder, uint64_t address)
{
	int fd;

	(void)message_ask(unwinder->socket, &(struct question){ .what = ASK_JIT_MAP }, &fd);

	AUTO(string) frame = fd >= 0 ? frame_name_jit(fd, address) : NULL;

	return frame && add_frames(unwinder, frame, "");
}

static int take_frame(Dwfl_Frame *frame, void *context)
{
	struct unwinder *unwinder = context;
	Dwarf_Addr address;
	uint64_t mapping;

	/* To ask whether it is a return address would unwind it, before its file is loaded. */
	if (!dwfl_frame_pc(frame, &address, NULL) || unwinder->depth == FRAMES_MAX)
		return DWARF_CB_ABORT;
	address -= !unwinder->is_interrupted;
	unwinder->depth++;

	Dwfl_Module *module = find_module(unwinder, address, &mapping);
	bool is_signal = false, has_rules = module && has_unwinding_rules(module, address, &is_signal);
	bool goes_on;

	unwinder->is_interrupted = is_signal;
	/* JIT code is unwound by its frame pointer, which is believed only while it leads to JIT code. */
	if (module)
		goes_on = !unwinder->is_in_jit &&
			  (is_signal ? add_frames(unwinder, FRAME_SIGNAL, "")
				     : add_file_frames(unwinder, module,
						       (struct place_key){ mapping, address })) &&
			  has_rules;
	else
		goes_on = unwinder->is_in_jit =
			mapping && !unwinder->is_stale && add_jit_frame(unwinder, address);
	return goes_on ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static pid_t next_thread(UNUSED Dwfl *dwfl, void *unwinder, void **thread)
{
	bool is_first = !*thread;

	*thread = unwinder;
	return is_first;
}

static bool read_memory(UNUSED Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *ret, void *context)
{
	struct unwinder *unwinder = context;
	const struct user_copy *copy = unwinder->copy;
	uint64_t pointer = copy->registers[COPY_STACK_POINTER],
		 offset = address - (pointer - pointer % COPY_PAGE_BYTES);

	if (address < pointer || address % sizeof(*ret) || offset >= sizeof(copy->stack) ||
	    !(copy->pages >> offset / COPY_PAGE_BYTES & 1)) {
		unwinder->lacks_memory |= address >= pointer;
		return false;
	}
	memcpy(ret, copy->stack + offset, sizeof(*ret));
	return true;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
	const struct user_copy *copy = ((const struct unwinder *)context)->copy;
	Dwarf_Word registers[N_DWARF_REGISTERS];

	for (size_t number = 0; number < N_DWARF_REGISTERS; number++)
		registers[number] = copy->registers[PLACE_IN_COPY(number)];
	dwfl_thread_state_register_pc(thread, copy->registers[COPY_PROGRAM_COUNTER]);
	return dwfl_thread_state_registers(thread, 0, N_DWARF_REGISTERS, registers);
}

static void clear_space(struct space *space)
{
	dwfl_end(space->dwfl);
	for (struct loaded_file *file = space->files, *next; file; file = next) {
		next = file->next;
		free(file);
	}
	*space = (struct space){ .process = space->process };
}

static void unwind(struct unwinder *unwinder, char stack[NAME_MAX_BYTES])
{
	static const Dwfl_Callbacks finding = { .find_debuginfo = find_debug_file };
	static const Dwfl_Thread_Callbacks reading = { .next_thread = next_thread,
						       .memory_read = read_memory,
						       .set_initial_registers = set_registers };
	struct space *space = unwinder->space;
	uint64_t address = unwinder->copy->registers[COPY_PROGRAM_COUNTER];
	uint64_t mapping;

	*stack = '\0';
	unwinder->stack = stack;
	unwinder->identified = NULL;
	unwinder->depth = 0;
	unwinder->is_interrupted = true;
	unwinder->is_in_jit = unwinder->is_stale = unwinder->lacks_memory = false;
	if (!space->dwfl)
		space->dwfl = must(dwfl_begin(&finding));
	/* libdw learns the architecture from a file. */
	if (!space->is_attached && find_module(unwinder, address, &mapping))
		space->is_attached = dwfl_attach_state(space->dwfl, NULL, 1, &reading, unwinder);

	bool is_whole =
		space->is_attached && dwfl_getthread_frames(space->dwfl, 1, take_frame, unwinder) == 0;

	if (!space->is_attached)
		(void)add_jit_frame(unwinder, address);
	if (*stack && (!is_whole || unwinder->lacks_memory))
		memcpy(stack + strlen(stack), ";" FRAME_CUT, sizeof(";" FRAME_CUT));
}

void unwinder_run(struct unwinder *unwinder, const struct job *job, char stack[NAME_MAX_BYTES])
{
	if (!table_find(unwinder->spaces, &job->process) && table_is_full(unwinder->spaces))
		clear_space(table_first(unwinder->spaces));
	unwinder->space = table_put_evicting(unwinder->spaces, &job->process);
	table_touch(unwinder->spaces, unwinder->space);
	unwinder->copy = &job->copy;
	unwind(unwinder, stack);
	if (!unwinder->is_stale)
		return;
	clear_space(unwinder->space);
	unwind(unwinder, stack);
}
