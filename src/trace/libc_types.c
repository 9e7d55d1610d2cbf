#include "trace/libc_types.h"

#include "base/scope.h"

#include <string.h>

// The numbers are those of Linux on x86-64.
static const struct {
    char letter;
    const char *name, *members;
} enums[] = {
    {'P', "mmap_prot", "PROT_NONE=0,PROT_READ=1,PROT_WRITE=2,PROT_EXEC=4"},
    {'M', "mmap_flags",
     "MAP_SHARED=1,MAP_PRIVATE=2,MAP_FIXED=0x10,MAP_ANONYMOUS=0x20,MAP_32BIT=0x40,MAP_GROWSDOWN=0x100,"
     "MAP_LOCKED=0x2000,MAP_NORESERVE=0x4000,MAP_POPULATE=0x8000,MAP_STACK=0x20000,MAP_HUGETLB=0x40000,"
     "MAP_FIXED_NOREPLACE=0x100000"},
    {'O', "open_flags",
     "O_RDONLY=0,O_WRONLY=1,O_RDWR=2,O_CREAT=0100,O_EXCL=0200,O_NOCTTY=0400,O_TRUNC=01000,O_APPEND=02000,"
     "O_NONBLOCK=04000,O_DIRECT=040000,O_DIRECTORY=0200000,O_NOFOLLOW=0400000,O_CLOEXEC=02000000,O_PATH=010000000"},
    {'A', "access_mode", "F_OK=0,R_OK=4,W_OK=2,X_OK=1"},
    {'W', "whence", "SEEK_SET=0,SEEK_CUR=1,SEEK_END=2,SEEK_DATA=3,SEEK_HOLE=4"},
    {'L', "dlopen_flags",
     "RTLD_LAZY=1,RTLD_NOW=2,RTLD_NOLOAD=4,RTLD_DEEPBIND=8,RTLD_GLOBAL=0x100,RTLD_NODELETE=0x1000"},
    {'S', "signal",
     "SIGHUP=1,SIGINT=2,SIGQUIT=3,SIGILL=4,SIGTRAP=5,SIGABRT=6,SIGBUS=7,SIGFPE=8,SIGKILL=9,SIGUSR1=10,SIGSEGV=11,"
     "SIGUSR2=12,SIGPIPE=13,SIGALRM=14,SIGTERM=15,SIGCHLD=17,SIGCONT=18,SIGSTOP=19,SIGTSTP=20,SIGTTIN=21,SIGTTOU=22,"
     "SIGURG=23,SIGXCPU=24,SIGXFSZ=25,SIGVTALRM=26,SIGPROF=27,SIGWINCH=28,SIGIO=29,SIGSYS=31"},
    {'F', "address_family", "AF_UNSPEC=0,AF_UNIX=1,AF_INET=2,AF_AX25=3,AF_INET6=10,AF_NETLINK=16,AF_PACKET=17"},
    {'T', "socket_type", "SOCK_STREAM=1,SOCK_DGRAM=2,SOCK_NONBLOCK=04000,SOCK_CLOEXEC=02000000"},
    {'C', "clock",
     "CLOCK_REALTIME=0,CLOCK_MONOTONIC=1,CLOCK_PROCESS_CPUTIME_ID=2,CLOCK_THREAD_CPUTIME_ID=3,"
     "CLOCK_MONOTONIC_RAW=4,CLOCK_REALTIME_COARSE=5,CLOCK_MONOTONIC_COARSE=6,CLOCK_BOOTTIME=7"},
};

// Each name has a blank before and after it. A buffer that the function fills is an address, not a string.
static const struct {
    const char *prototype, *names;
} prototypes[] = {
    {"x(z)", " malloc valloc pvalloc _Znwm _Znam _ZnwmRKSt9nothrow_t _ZnamRKSt9nothrow_t __cxa_allocate_exception "},
    {"x(zz)", " calloc aligned_alloc memalign _ZnwmSt11align_val_t _ZnamSt11align_val_t "},
    {"x(xz)", " realloc getcwd "},
    {"x(xzz)", " reallocarray "},
    {"i(xzz)", " posix_memalign "},
    {"v(x)", " free _ZdlPv _ZdaPv rewind freeaddrinfo pthread_exit "},
    {"v(xz)", " _ZdlPvm _ZdaPvm bzero explicit_bzero "},
    {"z(x)", " malloc_usable_size "},
    {"x(xzPMil)", " mmap mmap64 "},
    {"x(xzzi)", " mremap "},
    {"i(xz)", " munmap mlock munlock "},
    {"i(xzP)", " mprotect "},
    {"i(xzi)", " madvise msync "},
    {"x(l)", " sbrk "},
    {"x(xxz)", " memcpy memmove mempcpy __memcpy_chk __memmove_chk "},
    {"x(xiz)", " memset __memset_chk "},
    {"x(xcz)", " memchr memrchr "},
    {"i(xxz)", " memcmp bcmp "},
    {"z(s)", " strlen "},
    {"z(sz)", " strnlen "},
    {"z(ss)", " strspn strcspn "},
    {"i(ss)", " strcmp strcasecmp strcoll rename link symlink sscanf __isoc99_sscanf __isoc23_sscanf "},
    {"i(ssz)", " strncmp strncasecmp "},
    {"s(xs)", " strcpy strcat __strcpy_chk __strcat_chk "},
    {"x(xs)", " stpcpy dlsym "},
    {"x(xsz)", " strncpy strncat "},
    {"s(s)", " strdup getenv secure_getenv basename __xpg_basename dirname gettext "},
    {"s(sz)", " strndup "},
    {"s(sc)", " strchr strrchr strchrnul "},
    {"s(ss)", " strstr strcasestr strpbrk strtok "},
    {"s(ssx)", " strtok_r "},
    {"s(sx)", " realpath "},
    {"s(i)", " strerror strsignal "},
    {"s(is)", " setlocale "},
    {"s()", " dlerror "},
    {"i(s)", " atoi puts printf vprintf unlink rmdir chdir remove system unsetenv putenv mkstemp mkstemp64 "},
    {"l(s)", " atol atoll "},
    {"d(s)", " atof "},
    {"l(sxi)", " strtol strtoll __isoc23_strtol __isoc23_strtoll "},
    {"z(sxi)", " strtoul strtoull __isoc23_strtoul __isoc23_strtoull "},
    {"d(sx)", " strtod "},
    {"f(sx)", " strtof "},
    {"v(s)", " perror calltrie_mark "},
    {"i(is)", " dprintf __printf_chk "},
    {"i(xs)", " fprintf vfprintf sprintf vsprintf asprintf vasprintf fscanf __isoc99_fscanf "},
    {"i(xis)", " __fprintf_chk __vfprintf_chk "},
    {"i(xzs)", " snprintf vsnprintf "},
    {"i(xzizs)", " __snprintf_chk __vsnprintf_chk "},
    {"i(c)", " putchar toupper tolower isalpha isdigit isspace isalnum isupper islower "},
    {"i(cx)", " putc fputc ungetc "},
    {"i(sx)", " fputs stat stat64 lstat lstat64 execv execvp "},
    {"i(sxx)", " execve execvpe "},
    {"i(ssi)", " setenv "},
    {"x(ss)", " fopen fopen64 popen "},
    {"x(is)", " fdopen "},
    {"x(s)", " opendir "},
    {"x(x)", " readdir readdir64 localtime gmtime "},
    {"s(xix)", " fgets "},
    {"z(xzzx)", " fread fwrite "},
    {"l(xxx)", " getline "},
    {"i(xlW)", " fseek fseeko fseeko64 "},
    {"l(x)", " ftell ftello ftello64 time "},
    {"i(x)", " fclose pclose fflush fileno feof ferror getc fgetc closedir dlclose pipe wait brk pthread_detach "
             "pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock pthread_mutex_destroy pthread_cond_signal "
             "pthread_cond_broadcast pthread_cond_destroy pthread_rwlock_rdlock pthread_rwlock_wrlock "
             "pthread_rwlock_unlock pthread_cancel sem_wait sem_post _setjmp setjmp "},
    {"i(xx)",
     " pthread_join pthread_mutex_init pthread_cond_init pthread_cond_wait nanosleep gettimeofday swapcontext "},
    {"i(xxx)", " pthread_cond_timedwait "},
    {"i(xxpx)", " pthread_create "},
    {"i(xp)", " pthread_once pthread_key_create "},
    {"i(p)", " atexit __cxa_atexit "},
    {"v(xzzp)", " qsort "},
    {"x(xxzzp)", " bsearch "},
    {"v(xi)", " longjmp _longjmp siglongjmp __longjmp_chk "},
    {"i(sO)", " open open64 __open_2 __open64_2 "},
    {"i(isO)", " openat openat64 "},
    {"i(so)", " creat creat64 mkdir chmod mkfifo "},
    {"i(sA)", " access "},
    {"l(sxz)", " readlink "},
    {"l(ixz)", " read write __read_chk "},
    {"l(ixzl)", " pread pread64 pwrite pwrite64 "},
    {"l(ixi)", " readv writev sendmsg recvmsg "},
    {"l(ixzi)", " send recv sendto recvfrom "},
    {"l(ilW)", " lseek lseek64 "},
    {"i(i)", " close dup fsync fdatasync isatty abs epoll_create1 "},
    {"i(ii)", " dup2 listen shutdown fcntl fcntl64 flock "},
    {"i(ix)", " fstat fstat64 ioctl getrlimit getrlimit64 setrlimit setrlimit64 getrusage "},
    {"i(il)", " ftruncate ftruncate64 "},
    {"i(FTi)", " socket "},
    {"i(ixu)", " bind connect "},
    {"i(ixx)", " accept accept4 getsockname sigprocmask pthread_sigmask "},
    {"i(iiix)", " epoll_ctl setsockopt getsockopt "},
    {"i(ixii)", " epoll_wait "},
    {"i(xzi)", " poll "},
    {"i(ixxxx)", " select "},
    {"i(ssxx)", " getaddrinfo "},
    {"x(sL)", " dlopen "},
    {"i(xsxxxx)", " posix_spawn posix_spawnp "},
    {"i(ixi)", " waitpid "},
    {"i(iS)", " kill "},
    {"i(S)", " raise "},
    {"p(Sp)", " signal "},
    {"i(Sxx)", " sigaction "},
    {"i(Cx)", " clock_gettime clock_getres "},
    {"u(u)", " sleep alarm "},
    {"i(u)", " usleep "},
    {"v(u)", " srand srandom "},
    {"v(i)", " exit _exit _Exit "},
    {"l(i)", " sysconf "},
    {"l(l)", " labs syscall "},
    {"i()", " getpid getppid gettid getuid geteuid getgid getegid fork vfork setsid rand getchar sched_yield "},
    {"l()", " random clock "},
    {"x()", " pthread_self __errno_location "},
    {"d(d)", " sin cos tan asin acos atan exp exp2 log log2 log10 sqrt cbrt floor ceil round trunc fabs tanh "},
    {"f(f)", " sinf cosf tanf expf logf sqrtf floorf ceilf roundf fabsf tanhf "},
    {"d(dd)", " pow fmod atan2 hypot fmin fmax "},
    {"f(ff)", " powf fmodf atan2f "},
};

const char *libc_prototype(const char *symbol)
{
    size_t length = strlen(symbol);
    for (size_t i = 0; length && i < COUNT_OF(prototypes); i++)
        for (const char *at = prototypes[i].names; (at = strstr(at + 1, symbol));)
            if (at[-1] == ' ' && at[length] == ' ')
                return prototypes[i].prototype;
    return NULL;
}

const char *libc_enum(const char *name, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(enums); i++)
        if (strlen(enums[i].name) == length && strncmp(enums[i].name, name, length) == 0)
            return enums[i].members;
    return NULL;
}

const char *libc_enum_of_letter(char letter)
{
    for (size_t i = 0; i < COUNT_OF(enums); i++)
        if (enums[i].letter == letter)
            return enums[i].members;
    return NULL;
}
