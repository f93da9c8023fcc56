import pytest

from rkdiff.errors import RkdiffError
from rkdiff.sweep.shape_list import parse_shapes

ONE, TWO = "b1_c8_h5_w6_oc16_wic8_k1x1_g1", "b2_c4_h9_w9_oc4_wic1_k3x3_g4"


@pytest.mark.parametrize(
    "content",
    [
        f"{ONE}\n{TWO}\n{ONE}".encode(),
        f"My shapes, 2 of them\r\n\r\n{ONE}  # slow\r\n// old\r\n{TWO.upper()}\r\n".encode("utf-16"),
        f"> ```text\n> \x1b[32m{ONE}\x1b[0m\n> [12:00:01] {TWO}\n> ```\n".encode("utf-8-sig"),
        f"- `{ONE}`\n2. conv2d_{TWO}\n".encode(),
        f"| Shape | Note |\n|---|---|\n| {ONE} | slow |\n| {TWO} | |".encode(),
        f'sep=;\nname;shape;ms\nfirst;"{ONE}";1,5\n;;\nsecond;{TWO};2'.encode(),
        f"{ONE},{TWO}".encode(),
        b"1 8 5 6 16 8 1 1\n2,4,9,9,4,1,3,3,4,,\n",
        b"Height;Width;in_c;out_c;kh;kw;groups;batch;bias\n5;6;8;16;1;1;1;1;FALSE\n9;9;4;4;3,0;3;4;2;0\n",
        b"h w c oc k g b\n5 6 8 16 1 1 1\n9 9 4 4 3 4 2\n",
        b'name,b,c,h,w,oc,k,g\nconv#1,1,8,5,6,1.6E+01,1,1  # slow\n"a #2\nb",2e0,4,9,9,4,3x3,4\nTotal,3,12,14,15,20',
    ],
)
def test_a_list_as_people_have_it(content):
    assert list(map(str, parse_shapes(content, print))) == [ONE, TWO]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{ONE}\n\nb1_c8_oc3", "line 3: 'b1_c8_oc3' is not a shape"),
        (f"b1_x8_h5_w6_oc16_k1\n{ONE}", "line 1: .* is not a shape"),
        (f"{ONE}\nc8_h5_w5_k1", "line 2: .*lacks output channels"),
        ("8 5 6 16\n", "line 1: '8 5 6 16' is not a shape"),
        ("foo,bar,c,h,w,o,i,x,y\n1,8,5,6,16,8,1,1,1", "line 2: .*headings"),
        ("b,c,h,w,oc,k\n#N/A,8,5,6,16,1", "line 2: b is '#n/a', which is not a whole number"),
        ("b,c,h,w,oc,k\n2 images,8,5,6,16,1", "line 2: b is '2 images'"),
        ('name;c;h;w;oc;k\n"a\nb";8;5;6;16;1\nfc;8;1;1;1.000;1', "line 4: oc is '1.000', which may mean"),
        ("# nothing\n", "holds no shape"),
    ],
)
def test_a_faulty_line_is_named(text, cause):
    with pytest.raises(RkdiffError, match=cause):
        parse_shapes(text.encode())


@pytest.mark.parametrize("cell", ["1,024", "1.024", "1 024", "1'024", "1024,00"])
def test_a_count_may_have_its_thousands_marked(cell):
    (shape,) = parse_shapes(f"c;h;w;oc;k\n{cell};7;7;8;1".encode())
    assert shape.in_channels == 1024


@pytest.mark.parametrize(
    ("headings", "cells", "name"),
    [
        ("kh,kw,stride_h,stride_w,pad_h,pad_w", "3,3,2,2,1,1", "k3x3_g1_s2_p1"),
        ("Kernel size,Pad top,Pad left,pad-bottom,padRight", "3,0,1,2,3", "k3x3_g1_p0x1x2x3"),
        ("kernel_size,stride,padding,dtype", '"(3, 1)","[2,2]","(1, 0)",INT8', "k3x1_g1_s2_p1x0_int8"),
        ("k,dilation_h,dilation_w,out_h,out_w", "3,2,2,5,5", "k3x3_g1_d2"),
    ],
)
def test_columns_for_each_axis_and_side_are_read(headings, cells, name):
    warnings = []
    (shape,) = parse_shapes(f"in_c,in_h,in_w,out_c,{headings}\n16,9,9,16,{cells}".encode(), warnings.append)
    assert (str(shape), warnings) == (f"b1_c16_h9_w9_oc16_wic16_{name}", [])


@pytest.mark.parametrize(
    ("headings", "cells", "cause"),
    [
        ("k,stride_h,stride_w", "3,2,1", "one stride for both axes"),
        ("k,kh,kw", "64,3,3", "k is 64, but kh and kw are 3 and 3"),
        ("k,out_h", "3,9", "oh is 9, but the other columns give 7"),
        ("k,n,batch", "3,7,1", "two columns give b"),
        ("k,dtype", "3,int4", "dtype is 'int4'"),
    ],
)
def test_columns_that_disagree_are_refused(headings, cells, cause):
    with pytest.raises(RkdiffError, match=f"line 2: .*{cause}"):
        parse_shapes(f"c,h,w,oc,{headings}\n16,9,9,16,{cells}".encode())


@pytest.mark.parametrize(
    ("text", "unread"),
    [("name,c,h,w,oc,k,step\nstem,8,5,6,16,1,2,7", "step, column 8"), (f"shape,stride\n{ONE},2", "stride")],
)
def test_columns_that_are_not_read_are_named(text, unread):
    warnings = []
    assert list(map(str, parse_shapes(text.encode(), warnings.append))) == [ONE]
    assert warnings == [f"these columns have no part in the shapes: {unread}"]


def test_named_ops_stand_beside_convolutions():
    names = ["matmul_m64_k256_n128", ONE, "add_c32_h8_w8_int8"]
    assert list(map(str, parse_shapes("\n".join(names).encode()))) == names
