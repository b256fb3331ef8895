"""Seeded engineering formulas of 1 to 8 variables, each in several equal spellings.

    case = formula(seed)
    relucli.build(case.text, **case.request)        # or any other of case.spellings

The compiler was tuned on seeds below 1,000. Only functions of relucli 0.1.0 are used.
"""

import math
import random
import re
from contextlib import suppress
from typing import NamedTuple

import mpmath as mp
from scipy.optimize import minimize

from tests.reference import true_function

MOST_VARIABLES = 8
SAMPLES = 120  # that give the range of a formula, and so its tolerance

# Each law is its spellings, then the kinds of range of its inputs, which are "mild" if not named:
#   wide    positive, over up to three decades      mild    positive, over up to one
#   signed  on both sides of 0                      a:b     a random part of that interval
# K and L stand for random constants.
LAWS = {
    "powers": """
        K*m*n/r^2 = K*(m/r)*(n/r) = m*n*r^-2*K ; r wide
        m*v^2/2 = (m*v)^2/(2*m) = 0.5*m*v*v ; m wide, v signed
        w*m*(a/w)^2 = m*a^2/w = m*a*a*w^-1 ; m signed, w wide
        pi*p*r^4/(8*u*l) = (pi*r^2)*(r^2*p/l)/(8*u) ; p wide
        0.023*(v*d/u)^0.8*p^0.4 = 0.023*v^0.8*d^0.8*p^0.4/u^0.8 ; v wide
        f*l^3/(3*y*(b*h^3/12)) = 4*f*(l/h)^3/(y*b) = 4*f*l^3/(y*b*h^3) ; f signed
        2*pi*sqrt(l/g) = 2*pi*sqrt(l)/sqrt(g) = 2*pi*(g/l)^-0.5 ; l wide
        K*a*(t^4-s^4) = K*a*t^4-K*a*s^4 = K*a*(t^2+s^2)*(t+s)*(t-s)
        p*(v/w)^1.4 = p*v^1.4*w^-1.4 = p*exp(1.4*log(v/w))
        (v/r)^2*r = v^2/r = v*(v/r) ; v signed, r wide
        K*x^1.5 = K*x*sqrt(x) = K*sqrt(x^3) ; x wide
        q^2*a^2/(6*pi*p*c^3) = (q*a/c)^2/(6*pi*p*c)
        k*a*(t-s)/l+h*b*(t-s) = (t-s)*(k*a+h*b*l)/l = k*a*t/l-k*a*s/l+h*b*t-h*b*s ; h wide""",
    "rational": """
        a*b/(a+b) = 1/(1/a+1/b) = a/(1+a/b) ; a wide, b wide
        v*s/(k+s) = v/(1+k/s) = v-v*k/(k+s) ; s wide
        v*s/(k*(1+i/j)+s) = v*s*j/(k*j+k*i+s*j) ; s wide
        (m*x+n*y)/(m+n) = m*x/(m+n)+n*y/(m+n) = x+n*(y-x)/(m+n) ; x signed, y signed
        (u+v)/(1+u*v/c^2) = c^2*(u+v)/(c^2+u*v) ; u -1:1, v -1:1, c 1.5:4
        q*f/(m*(a^2-b^2)) = q*f/(m*(a-b)*(a+b)) = q*f/(m*a^2-m*b^2) ; a 3:6, b 0.5:2
        r*t/(v-b)-a/v^2 = (r*t*v^2-a*(v-b))/(v^2*(v-b)) ; v 1:20, b 0.1:0.5
        1/(1/a+1/b+1/c) = a*b*c/(a*b+b*c+c*a)
        K*m*(1/r-1/s) = K*m*(s-r)/(r*s) = K*m/r-K*m/s ; r wide
        x^2/(K+x^2) = 1-K/(K+x^2) = 1/(1+K/x^2) ; x wide
        4*((s/r)^12-(s/r)^6) = 4*(s/r)^6*((s/r)^6-1) = 4*(s^12-s^6*r^6)/r^12 ; s 0.8:1, r 1:3
        v*(a/(a+b)-c/(c+d)) = v*(a*d-b*c)/((a+b)*(c+d)) ; v signed
        (y/(x+K)+1)*(x+K) = y+x+K ; y signed
        (t-s)/(1/h+l/k+1/g) = (t-s)*h*k*g/(k*g+l*h*g+h*k)
        (a*u+b*v+c*w+d*x)/(a+b+c+d) = x+(a*(u-x)+b*(v-x)+c*(w-x))/(a+b+c+d) ; u signed, x signed""",
    "roots": """
        sqrt(x^2+y^2+z^2) = hypot(x,y,z) = (x*x+y*y+z*z)^0.5 ; x signed, y signed, z signed
        sqrt((a-x)^2+(b-y)^2) = sqrt(a^2-2*a*x+x^2+b^2-2*b*y+y^2) ; a 2:5, x -1:1, b signed
        x/sqrt(x^2+y^2) = x*(x^2+y^2)^-0.5 = x/y/sqrt(1+(x/y)^2) ; x signed
        m/sqrt(1-v^2/c^2) = m*c/sqrt(c^2-v^2) = m/sqrt((1-v/c)*(1+v/c)) ; v 0:2, c 2.5:6
        sqrt(r^2+(w*l-1/(w*c))^2) = sqrt(r^2*w^2*c^2+(w^2*l*c-1)^2)/(w*c)
        sqrt(a^2+b^2-2*a*b*cos(t)) = sqrt((a-b)^2+2*a*b*(1-cos(t))) ; t 0.2:3
        1/sqrt((1-r^2)^2+(2*z*r)^2) = 1/sqrt(1+r^4+(4*z^2-2)*r^2) ; r 0:3, z 0.1:1
        sqrt(((a-b)^2+(b-c)^2+(c-a)^2)/2) = sqrt(a^2+b^2+c^2-a*b-b*c-c*a) ; a 2:5, b -2:1, c signed
        (sqrt(b^2+4*a*c)-b)/(2*a) = sqrt((b/(2*a))^2+c/a)-b/(2*a)
        K/sqrt(1+(w/L)^2) = K*L/sqrt(L^2+w^2) ; w wide""",
    "exponentials": """
        a*exp(-q/(8.314*t)) = a/exp(q/8.314/t) = exp(log(a)-q/(8.314*t)) ; q 5000:30000, t 280:900
        c*exp(-q*(1/t-1/300)) = c*exp(q/300)*exp(-q/t) = c*exp(q*(t-300)/(300*t))
            ; q 500:3000, t 280:400
        v*(1-exp(-t/(r*c))) = v-v*exp(-t/r/c) = -v*expm1(-t/(r*c)) ; t 0:5, v signed
        i*(exp(v/(n*0.026))-1) = i*exp(v/n/0.026)-i ; v -0.1:0.15, n 1:2
        exp(-(x-m)^2/(2*s^2))/(s*sqrt(2*pi)) = exp(-0.5*((x-m)/s)^2)/sqrt(2*pi*s^2)
            ; x signed, m -1:1
        w^3/(exp(w/t)-1) = w^3*exp(-w/t)/(1-exp(-w/t)) = w^3/expm1(w/t) ; w 0.1:10, t 0.5:3
        d*(1-exp(-a*(r-1)))^2 = d*(1-2*exp(-a*(r-1))+exp(-2*a*(r-1))) ; r 0.7:4, a 0.5:2
        c*k/(j-k)*(exp(-k*t)-exp(-j*t)) = c*k*(exp(-j*t)-exp(-k*t))/(k-j) ; k 0.1:0.8, j 1:3, t 0:8
        s+(u-s)*exp(-k*t) = u*exp(-k*t)+s*(1-exp(-k*t)) ; t 0:4, k 0.1:2
        p*(1+r)^n = p*exp(n*log(1+r)) ; r 0.01:0.15, n 1:30
        x^2*exp(-K*x) = (x*exp(-K*x/2))^2 = x^2/exp(K*x) ; x 0:8""",
    "logarithms": """
        n*t*log(v/w) = n*t*(log(v)-log(w)) = -n*t*log(w/v) ; v wide
        (a-b)/log(a/b) = (a-b)/(log(a)-log(b)) = b*(a/b-1)/log(a/b) ; a 10:200, b 10:200
        b*log2(1+s/n) = b*log((n+s)/n)/log(2) = b*(log2(n+s)-log2(n)) ; s wide
        20*log10(v/u) = 10*log10(v^2/u^2) = 20*log10(v)-20*log10(u) ; v wide, u wide
        p*log(p/q)+(1-p)*log((1-p)/(1-q)) = p*log(p*(1-q)/(q*(1-p)))+log((1-p)/(1-q))
            ; p 0.02:0.98, q 0.05:0.95
        2*pi*k*l*t/log(b/a) = 2*pi*k*l*t/(log(b)-log(a)) ; a 0.5:1.5, b 2:10
        u*log((m+f)/m)-g*t = u*log(1+f/m)-g*t = u*log(m+f)-u*log(m)-t*g ; f wide
        1/(K+L*log(r)+0.01*log(r)^3) = 1/(K+log(r)*(L+0.01*log(r)^2)) ; r 1:1000""",
    "trigonometry": """
        v^2*sin(2*t)/g = 2*v^2*sin(t)*cos(t)/g = 2*(v*sin(t))*(v*cos(t))/g ; t 0:1.57
        a*cos(s)+b*cos(s+t) = (a+b*cos(t))*cos(s)-b*sin(s)*sin(t) ; s -3:3, t -3:3
        a*sin(w*t+p) = a*sin(w*t)*cos(p)+a*cos(w*t)*sin(p) ; w 1:4, t 0:3, p -3:3
        asin(n*sin(t)/m) = asin(sin(t)/(m/n)) ; n 1:1.4, m 1.5:2.5, t -1.5:1.5
        i*(sin(x*y)/x)^2 = i*sin(x*y)^2/x^2 = i*y^2*(sin(x*y)/(x*y))^2 ; x -3:3, y 0.5:2
        v*tan(d)/l = v*sin(d)/(l*cos(d)) ; d -1:1, v signed
        a+b+2*sqrt(a*b)*cos(t) = a+b+2*sqrt(a)*sqrt(b)*cos(t) ; t -3:3
        r*cos(t)+sqrt(l^2-r^2*sin(t)^2) = r*cos(t)+l*sqrt(1-(r*sin(t)/l)^2)
            ; r 0.5:1.5, l 2:5, t 0:6.3
        (9.8*sin(t)-cos(t)*(f+0.05*w^2*sin(t))/1.1)/(2/3-cos(t)^2/22)
            = (9.8*1.1*sin(t)-f*cos(t)-0.05*w^2*sin(t)*cos(t))/(2.2/3-0.05*cos(t)^2)
            ; t -1:1, f -10:10, w -3:3
        a*exp(-z*t)*cos(w*t) = a*cos(t*w)/exp(t*z) ; t 0:4, z 0.1:1, w 1:4
        K*sin(t)^2*cos(t) = K*(cos(t)-cos(t)^3) = K*sin(2*t)*sin(t)/2 ; t -3:3""",
    "softmax": """
        exp(a)/(exp(a)+exp(b)) = 1/(1+exp(b-a)) = sigmoid(a-b) ; a -15:15, b -15:15
        exp(a)/(exp(a)+exp(b)+exp(c)) = 1/(1+exp(b-a)+exp(c-a)) ; a -10:10, b -10:10, c -10:10
        log(exp(x)+exp(y)) = x+log(1+exp(y-x)) = y+softplus(x-y) ; x -20:20, y -20:20
        a-log(exp(a)+exp(b)+exp(c)) = log(exp(a)/(exp(a)+exp(b)+exp(c))) ; a -6:6, b -6:6, c -6:6
        exp(-a/t)/(exp(-a/t)+exp(-b/t)) = 1/(1+exp((a-b)/t)) ; a 0:5, b 0:5, t 0.5:3
        (x*exp(a)+y*exp(b))/(exp(a)+exp(b)) = y+(x-y)/(1+exp(b-a))
            ; a -8:8, b -8:8, x signed, y signed
        n*tanh(b/t) = n*(exp(b/t)-exp(-b/t))/(exp(b/t)+exp(-b/t)) = n*(1-2/(exp(2*b/t)+1))
            ; b -4:4, t 0.5:3
        k/(1+K*exp(-r*t)) = k*exp(r*t)/(exp(r*t)+K) ; r 0.2:2, t 0:8""",
    "friction": """
        0.5*p*c*a*v^2 = p*v*v*c*a/2 = (p*v^2/2)*(c*a) ; v wide
        K*v*abs(v)+u*n*tanh(v/L) = abs(v)*K*v+n*tanh(v/L)*u ; v signed
        f*(l/d)*v^2/(2*9.81) = f*l*v^2/(19.62*d) ; l wide, f 0.01:0.08
        0.25/log10(k/(3.7*d)+5.74/r^0.9)^2 = (-2*log10(k/d/3.7+5.74*r^-0.9))^-2
            ; k 0.0001:0.01, d 0.1:1, r 5000:1000000
        24/r*(1+0.15*r^0.687) = 24/r+3.6*r^-0.313 = (24+3.6*r^0.687)/r ; r wide
        (c+(s-c)*exp(-(v/u)^2))+K*v = c*(1-exp(-v^2/u^2))+s*exp(-v^2/u^2)+K*v ; v 0:4
        m*9.81*(sin(t)-u*cos(t))-k*v^2 = 9.81*m*sin(t)-9.81*u*m*cos(t)-k*v*v ; t 0:1.2, u 0.05:0.9
        d*sin(c*atan(b*s)) = sin(atan(s*b)*c)*d ; s -0.5:0.5, b 4:12, c 1.2:2
        sqrt(2*m*9.81/(p*a*c)) = sqrt(19.62*m/p)/sqrt(a*c) ; m wide
        p+r*g*h+r*v^2/2*(1+f*l/d) = p+r*(g*h+v^2*(d+f*l)/(2*d)) ; f 0.01:0.08, l wide
        -K*u*sqrt(u^2+v^2)/m = -(K/m)*hypot(u,v)*u ; u signed, v signed
        150*u*v*(1-p)^2/(d^2*p^3)+1.75*r*v^2*(1-p)/(d*p^3)
            = v*(1-p)/(d*p^3)*(150*u*(1-p)/d+1.75*r*v) ; p 0.3:0.7""",
}
# Random combinations: F, G and H are any parts, and P and Q are positive ones.
COMBINATIONS = """
    F*(G+H) = F*G+F*H
    F/P+G = (F+G*P)/P
    (F+G)^2 = F^2+2*F*G+G^2
    (F-G)*(F+G)+H = F^2-G^2+H
    F*P/(P+Q) = F/(1+Q/P) = F-F*Q/(P+Q)
    F/P-G/Q = (F*Q-G*P)/(P*Q)
    (F+G)/P = F/P+G/P
    F*log(P*Q) = F*log(P)+F*log(Q)
    F*sqrt(P/Q)+G = F*sqrt(P)/sqrt(Q)+G
    (F+K)*(G+L)-H = F*G+K*G+L*F+K*L-H
    F*G+H*P+K*Q = K*Q+P*H+G*F
    (F*P+G*Q)/(P+Q)+H = H+G+(F-G)*P/(P+Q)"""
POSITIVE_PARTS = """X X X^2 sqrt(X) X*Y X/Y (X+K*Y) (1+K*U^2) exp(-K/X) exp(U/4) hypot(X,U)
    (2+cos(U)) log(1+X) X^0.7"""
OTHER_PARTS = "U U X*U sin(K*U) X*cos(U) tanh(U) (X-Y) log(X/Y) U*abs(U) atan(U/X) max(U,V) U*V"


class Formula(NamedTuple):
    family: str
    text: str  # one of the spellings
    spellings: list
    domain: dict  # the two ends of each input
    tolerance: dict  # eps, rel_eps or both
    has_value: bool  # at every input that was sampled

    @property
    def request(self):
        return {"domain": self.domain, **self.tolerance}


def formula(seed):
    rng = random.Random(seed)
    family = rng.choice([*LAWS, "combination", "combination"])
    line = _combination(rng) if family == "combination" else rng.choice(_lines(LAWS[family]))
    constants = {letter: f"{10 ** rng.uniform(-0.5, 0.5):.2g}" for letter in "KL"}
    equation, _, ranges = re.sub("[KL]", lambda m: constants[m[0]], line).partition(" ; ")
    spellings, kinds = equation.split(" = "), dict(map(str.split, filter(None, ranges.split(", "))))
    domain = {name: _ends(rng, kinds.get(name, "mild")) for name in _variables(spellings[0])}
    samples = list(sampled_values(spellings[0], domain, SAMPLES, rng))
    finite = [(float(value), point) for point, value in samples if value is not None]
    return Formula(
        family,
        rng.choice(spellings),
        spellings,
        domain,
        _tolerance(rng, spellings[0], domain, finite),
        len(finite) == len(samples),
    )


def sampled_values(text, domain, count, rng, digits=20):
    """Pairs of an input and the value there by mpmath, which is None if there is no real one.

    Inputs lie at the ends, evenly between them, and evenly in the logarithm. A 0/0 is skipped.
    """
    function = true_function(text, digits)
    for _ in range(count):
        at_end = rng.choice([0, 0, 0.5, 1])
        point = {name: _coordinate(rng, *ends, at_end) for name, ends in domain.items()}
        try:
            value = function(**point)
        except ZeroDivisionError:
            continue
        yield point, value if isinstance(value, mp.mpf) and mp.isfinite(value) else None


def _coordinate(rng, lo, hi, at_end):
    if rng.random() < at_end:
        return rng.choice([lo, hi])
    if lo > 0 and rng.random() < 0.5:
        return min(lo * (hi / lo) ** rng.random(), hi)
    return rng.uniform(lo, hi)


def _lines(text):
    """A line that starts with = or ; goes on from the one before."""
    return [line.strip() for line in re.sub(r"\s+([=;])", r" \1", text).strip().splitlines()]


def _variables(text):
    return sorted(set(re.findall(r"\b[a-z]\b", text)))


def _combination(rng):
    """A line like those of the laws. X and Y become positive inputs, and U and V signed ones."""
    count = rng.choice([2, 3, 4, 6, MOST_VARIABLES, MOST_VARIABLES])
    signed = "uvw"[: rng.randint(1, min(count - 1, 3))]
    positive = "abcdfgh"[: count - len(signed)]

    def part(choices):
        names = dict(zip("XY", rng.sample(positive, len(positive)), strict=False))
        names |= dict(zip("UV", rng.sample(signed, len(signed)), strict=False))
        possible = [each for each in choices.split() if {*each} & {*"XYUV"} <= names.keys()]
        return "(" + re.sub("[XYUV]", lambda m: names[m[0]], rng.choice(possible)) + ")"

    parts = {letter: part(f"{POSITIVE_PARTS} {OTHER_PARTS}") for letter in "FGH"}
    parts |= {letter: part(POSITIVE_PARTS) for letter in "PQ"}
    equation = re.sub("[FGHPQ]", lambda m: parts[m[0]], rng.choice(_lines(COMBINATIONS)))
    kinds = [f"{name} signed" for name in signed] + [f"{rng.choice(positive)} wide"]
    return f"{equation} ; {', '.join(kinds)}"


def _ends(rng, kind):
    if kind == "signed":
        size = 10 ** rng.uniform(-0.3, 0.8)
        ends = -size * rng.choice([1, rng.uniform(0.2, 1)]), size
    elif kind in ("wide", "mild"):
        decades = rng.uniform(1, 3) if kind == "wide" else rng.uniform(0.2, 1)
        middle = rng.uniform(-0.3, 0.8)
        ends = 10 ** (middle - decades / 2), 10 ** (middle + decades / 2)
    else:
        lo, hi = map(float, kind.split(":"))
        cuts = (rng.choice([0, rng.uniform(0, 0.3)]) * (hi - lo) for _ in range(2))
        ends = lo + next(cuts), hi - next(cuts)
    return tuple(float(f"{end:.3g}") for end in ends)


def _tolerance(rng, text, domain, samples):
    """Three in five are 0.03% to 1% of the range. The rest are 0.3% to 5% of the value."""
    least, most = (pick(value for value, _ in samples) for pick in (min, max))
    size = most - least or abs(most) or 1
    if rng.random() < 0.6:
        return {"eps": float(f"{size * 10 ** rng.uniform(-3.5, -2):.2g}")}
    relative = {"rel_eps": float(f"{10 ** rng.uniform(-2.5, math.log10(0.05)):.1g}")}
    has_zero = least * most <= 0 or _least_size(text, domain, samples) < 1e-9 * size
    return relative | (
        {"eps": float(f"{size * 10 ** rng.uniform(-4, -3):.1g}")} if has_zero else {}
    )


def _least_size(text, domain, samples):
    """By a descent from the least sample, since samples miss the zeros of a square."""
    function, (least, start) = true_function(text, 20), min(samples, key=lambda each: abs(each[0]))

    def size(row):
        with suppress(ZeroDivisionError):
            return float(abs(function(**dict(zip(domain, row, strict=True)))))
        return abs(least)

    row, bounds = list(start.values()), list(domain.values())
    return min(abs(least), minimize(size, row, method="Powell", bounds=bounds).fun)
