package export

import (
	"regexp"
	"slices"
	"strings"
)

// identifier leaves room for _ACTIONS within the 63 characters that C99 tells apart.
var identifier = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,47}$`)

// pythonWords are Python's keywords, its built-in functions, and the names that the module reads.
const pythonWords = `False None True and as assert async await break class continue def del elif else except finally
	for from global if import in is lambda nonlocal not or pass raise return try while with yield
	abs aiter all anext any ascii bin bool breakpoint bytearray bytes callable chr classmethod compile complex delattr
	dict dir divmod enumerate eval exec filter float format frozenset getattr globals hasattr hash help hex id input int
	isinstance issubclass iter len list locals map max memoryview min next object oct open ord pow print property range
	repr reversed round set setattr slice sorted staticmethod str sum super tuple type vars zip
	ValueError annotations np npt numpy`

func reservedInPython(name string) bool { return slices.Contains(strings.Fields(pythonWords), name) }

func reservedInONNX(string) bool { return false }

// cKeywords are those of C23 and C++23, and the names that compilers claim.
const cKeywords = `alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return
	co_yield compl concept const const_cast consteval constexpr constinit continue decltype default delete do double
	dynamic_cast else enum explicit export extern false float for friend goto i386 if inline int linux long main mutable
	namespace new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast
	requires restrict return short signed sizeof static static_assert static_cast std struct switch template this
	thread_local throw true try typedef typeid typename typeof typeof_unqual union unix unsigned using virtual void
	volatile while xor xor_eq`

// cLibrary is the standard library, and the common names of POSIX and of GNU's math.h, which a user's
// program may well declare beside the header. Those that cFamilies match are left out.
const cLibrary = `abort abs access acos acosh alarm aligned_alloc alloca asctime asin asinh assert at_quick_exit atan atan2
	atanh atexit atof atoi atol bcmp bcopy bind bsearch btowc bzero cabs cacos cacosh calloc canonicalize carg casin casinh
	catan catanh cbrt ccos ccosh ceil cexp cimag clearerr clock clog close complex conj connect copysign cos cosh cpow cproj
	creal csin csinh csqrt ctan ctanh ctime dadd ddiv dfma difftime div dmul drem dsqrt dsub erf erfc errno exit exp exp10
	exp2 expm1 fabs fadd fclose fd_mask fd_set fdim fdiv feclearexcept fegetenv fegetexceptflag fegetround feholdexcept feof
	feraiseexcept ferror fesetenv fesetexceptflag fesetround fetestexcept feupdateenv fflush ffma ffs fgetc fgetpos fgets
	fgetwc fgetws finite floor fma fmax fmaxmag fmin fminmag fmod fmul fopen fork fpclassify fprintf fputc fputs fputwc fputws
	fread free freopen frexp fromfp fromfpx fscanf fseek fsetpos fsqrt fsub ftell fwide fwprintf fwrite fwscanf gamma getc
	getchar getenv getline getpayload gets getwc getwchar gmtime hypot ilogb imaxabs imaxdiv index isalnum isalpha isascii
	isblank iscanonical iscntrl isdigit iseqsig isfinite isgraph isgreater isgreaterequal isinf isless islessequal
	islessgreater islower isnan isnormal isprint ispunct issignaling isspace issubnormal isunordered isupper isxdigit iszero
	j0 j1 jmp_buf jn kill labs ldexp ldiv lgamma link llabs lldiv llogb llrint llround localeconv localtime log log10 log1p
	log2 logb longjmp lrint lround malloc math_errhandling mblen mbrlen mbrtowc mbsinit mbsrtowcs mbstowcs mbtowc memchr memcmp
	memcpy memmove memset mktime modf nan nearbyint nextafter nextdown nexttoward nextup offsetof open pause perror pipe poll
	posix_memalign pow printf putc putchar puts putwc putwchar qsort quick_exit raise rand random read realloc remainder remove
	remquo rename rewind rindex rint round roundeven scalb scalbln scalbn scanf select setbuf setjmp setlocale setpayload
	setpayloadsig setvbuf signal signbit signgam significand sin sincos sinh sleep snprintf sprintf sqrt srand sscanf stat
	stderr stdin stdout strcat strchr strcmp strcoll strcpy strcspn strdup strerror strftime strlen strncat strncmp strncpy
	strpbrk strrchr strspn strstr strxfrm swprintf swscanf sync system tan tanh tgamma time timespec_get tmpfile tmpnam
	tolower totalorder totalordermag toupper trunc ufromfp ufromfpx uint ulong ungetc ungetwc ushort vfprintf vfscanf
	vfwprintf vfwscanf vprintf vscanf vsnprintf vsprintf vsscanf vswprintf vswscanf vwprintf vwscanf wait wcrtomb wctob
	wctomb wctrans wctype wprintf write wscanf y0 y1 yn`

// cFamilies matches the library's types, its macros, and its functions that come in sets. It spares
// other names in capitals, such as PID and LQR.
var cFamilies = regexp.MustCompile(`_t$|^(E[A-Z0-9]+|SIG[A-Z0-9]+|W[A-Z]{3,}|(PRI|SCN)[a-zX]\w*|SNAN\w*|CMPLX.?|BUFSIZ|FILE|I|INFINITY|MAXFLOAT|NAN|NFDBITS|NULL)$` +
	`|^(BIG|BYTE|CLOCKS|DECIMAL|EXIT|FD|FE|FILENAME|FLT|FOPEN|FP|HUGE|L|L?DBL|LC|LITTLE|M|MATH|MB|PDP|RAND|SEEK|SIG|TIME|TMP)_` +
	`|^[A-Z0-9_]+_(MIN|MAX|BIT|WIDTH|C)$|^(isw|tow(ctrans|lower|upper)|wcs|wmem|strto|va_|u_(char|int|long|short)$|fm(ax|in)imum|lgamma)` +
	`|^(hto[bl]e\d+|[bl]e\d+toh)$|f(16|32|64|128)x?$`)

// precisionSuffix makes sinf and sinl of sin.
var precisionSuffix = regexp.MustCompile(`[fl]$`)

func reservedInC(name string) bool {
	library := strings.Fields(cLibrary)
	return slices.Contains(strings.Fields(cKeywords), name) || cFamilies.MatchString(name) ||
		slices.Contains(library, name) || slices.Contains(library, precisionSuffix.ReplaceAllString(name, ""))
}
