package syntax

import (
	"slices"
	"strings"
)

// foreignFunctions says what to write for functions that NumPy, MATLAB and spreadsheets have. Each is a true equivalent.
var foreignFunctions = map[string]string{
	"pow": "x^y", "power": "x^y", "square": "x^2", "ln": "log(x)", "exp2": "2^x",
	"arcsin": "asin(x)", "arccos": "acos(x)", "arctan": "atan(x)", "arctan2": "atan2(y, x)", "cot": "1/tan(x)", "sec": "1/cos(x)", "csc": "1/sin(x)",
	"arcsinh": "asinh(x)", "arccosh": "acosh(x)", "arctanh": "atanh(x)", "sinc": "x == 0 ? 1 : sin(pi*x)/(pi*x)",
	"sind": "sin(x*pi/180)", "cosd": "cos(x*pi/180)", "tand": "tan(x*pi/180)", "asind": "asin(x)*180/pi", "acosd": "acos(x)*180/pi", "atand": "atan(x)*180/pi",
	"deg2rad": "x*pi/180", "radians": "x*pi/180", "rad2deg": "x*180/pi", "degrees": "x*180/pi",
	"fabs": "abs(x)", "absolute": "abs(x)", "sgn": "sign(x)", "rint": "round(x)", "ceiling": "ceil(x)",
	"fix": "trunc(x)", "int": "trunc(x)", "rem": "fmod(x, y)",
	"clamp": "clip(x, low, high)", "sat": "clip(x, low, high)", "saturate": "clip(x, low, high)", "relu": "max(x, 0)", "sigmoid": "1/(1 + exp(-x))",
	"minimum": "min(x, y)", "maximum": "max(x, y)", "fmin": "min(x, y)", "fmax": "max(x, y)", "amin": "min(x)", "amax": "max(x)",
	"if": "condition ? x : y", "ifelse": "condition ? x : y", "any": "max(x != 0)", "all": "min(x != 0)",
	"average": "mean(x)", "avg": "mean(x)", "var": "mean((x - mean(x))^2)", "std": "sqrt(mean((x - mean(x))^2))", "product": "prod(x)", "diff": "x[1:] - x[:-1]",
	"len": "size(x, 0)", "length": "size(x), or size(A, 0) for a matrix's rows", "numel": "size(x)", "shape": "size(A, 0) and size(A, 1)",
	"zeros": "linspace(0, 0, n)", "ones": "linspace(1, 1, n)", "arange": "linspace(0, n - 1, n)", "range": "linspace(0, n - 1, n)",
	"array": "the list alone, as in [1, 2]", "concatenate": "concat(x, y)", "hstack": "concat(x, y)", "horzcat": "concat(x, y)", "vstack": "[x, y]",
	"identity": "eye(n)", "inverse": "inv(A)", "pinv": "solve(transpose(A) @ A, transpose(A))", "matmul": "A @ B", "mtimes": "A @ B", "trace": "sum(diag(A))",
	"interp1": "interp(x, xs, ys), with the point first", "interp2": "interp(x, y, xs, ys, table), with a row of the table for each of xs",
	"rand": "uniform(0, 1)", "random": "uniform(0, 1)", "unifrnd": "uniform(low, high)", "randn": "normal(0, 1)", "normrnd": "normal(mean, sd)",
	"gauss": "normal(mean, sd)", "gaussian": "normal(mean, sd)", "randint": "low + choice(high - low)", "randi": "1 + choice(n)",
	"heaviside": "x > 0", "softmax": "exp(x)/sum(exp(x))", "softplus": "log(1 + exp(x))", "weibull": "scale*exponential(1)^(1/shape)",
	"poissrnd": "poisson(mean)", "exprnd": "exponential(mean)", "lognrnd": "lognormal(mu, sigma)", "binomial": "a noise of size n with bernoulli(p), and its sum",
}

// Instead returns what to write for another language's function, or "".
func Instead(word string) string { return foreignFunctions[word] }

// absentFunctions have no equivalent. A near spelling, such as sqrt for sort, would be another thing.
var absentFunctions = strings.Fields(`det eig svd chol qr rank cond kron outer tril triu logm sqrtm lstsq care dare lqr
	sort argsort median quantile percentile mode cov cumsum cumprod conv convolve filter fft roll circshift flip reshape repmat tile find unique
	gamma beta real imag conj angle isnan isinf polyval spline laplace triangular`)

// Absent says whether a word is a function of other languages that has no equivalent here.
func Absent(word string) bool { return slices.Contains(absentFunctions, word) }
