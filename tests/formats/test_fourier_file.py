import pytest

from relucli.errors import BadInput
from relucli.formats.fourier_file import read_fourier

PLAIN = b"k1,k2,cos,sin\n0,0,1.5,0\n1,-2,0.25,-3\n"


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbfK1;K2;Cos;Sin\r\n0;0;1,5;0\r\n1;-2;0,25;-3\r\n",
        b"sin,k2,remark,cos,k1\n3,2,turned round,0.25,-1\n7,0,sin 0 is 0,1.5,0\n",
        b"k_1,k_2,cos,sin\n1.0,-2.0,1,-1\n0,0,1.5,0\n-1,2,-0.75,2\n5,5,0,0\n",
    ],
)
def test_other_spellings_give_the_same_sum(text):
    assert read_fourier(text).digest == read_fourier(PLAIN).digest


@pytest.mark.parametrize(
    "text, message",
    [
        (b"1,2,3\n", "no header"),
        (b"k1,cos\n1,2\n", "no column sin"),
        (b"k1,k3,cos,sin\n1,2,3,4\n", "no column k2"),
        (b"k0,k1,cos,sin\n1,2,3,4\n", "no column k2"),
        (b"k,k1,cos,sin\n1,2,3,4\n", "repeats"),
        (b"k1,ky,cos,sin\n1,2,3,4\n", "'ky'"),
        (b"k1,cos,sin\n1,1,0\n2.5,1,0\n", "row 3, k1 is 2.5"),
        (b"k1,cos,sin\n1e300,1,0\n", "row 2, k1"),
        (b"k1,cos,sin\n1,1e200,0\n", "coefficients"),
    ],
)
def test_a_fault_is_named(text, message):
    with pytest.raises(BadInput, match=message):
        read_fourier(text)
