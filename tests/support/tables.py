"""The tables of Rockchip's toolkit and runtime, in their several layouts, with made-up names."""

# ruff: noqa: E501

EVAL_PERF = r"""
                    Network Layer Information Table
ID   OpType         DataType Target InputShape                    OutputShape     Cycles(DDR/NPU/Total) Time(us) MacUsage(%)    WorkLoad(0/1/2)  RW(KB) FullName
--------------------------------------------------------------------------------------------------------------
1    InputOperator  UINT8    CPU    \                             (1,3,64,64)     0/0/0                 4        \              0.0%/0.0%/0.0%   0      InputOperator:x
2    ConvExSwish    UINT8    NPU    (1,3,64,64),(16,3,3,3),(16)   (1,16,32,32)    1212/9216/9216        1790     2.41/0.00/0.00 100.0%/0.0%/0.0% 12     Conv:first
3    Gather         INT8     CPU    (1,1,1,336),(336)             (1,1,1,336)     0/0/0                 2574     \              0.0%/0.0%/0.0%   295    Gather:pick
4    Split          INT8     NPU    (1,1,1,336),(4)               (1,1,1,84),...  454/0/454             455      \              100.0%/0.0%/0.0% 525    Split:cut
5    Sub            INT8     NPU    (1,1,1,84),(1,1,1,84)         (1,1,1,84)      170/0/170             199                     100.0%/0.0%/0.0% 262    Sub:less
6    OutputOperator INT8     CPU    (1,1,1,84)                    \               0/0/0                 23       \              0.0%/0.0%/0.0%   112    OutputOperator:y
Total Operator Elapsed Per Frame Time(us): 5045
"""
OLD_EVAL_PERF = r"""
ID OpType        DataType Target InputShape            OutputShape  DDR Cycles NPU Cycles Total Cycles Time(us) MacUsage(%) WorkLoad(0/1/2)-ImproveTherical Task Number Task Size Regcmd Size RW(KB) FullName
1  InputOperator UINT8    CPU    \                     (1,3,8,8)    0          0          0            21       \           0.0%/0.0%/0.0% - Up:0.0%        0           0         0           147.00 InputOperator:x
2  ConvRelu      UINT8    NPU    (1,3,8,8),(8,3,3,3)   (1,8,8,8)    900        100        900          375      2.82        0.0%/0.0%/0.0% - Up:0.0%        0           0         0           543.75 Conv:first
"""
BUILD_TABLE = r"""
ID   OpType         DataType Target InputShape           OutputShape   Cycles(DDR/NPU/Total) SparseRatio RW(KB) FullName
0    InputOperator  INT8     CPU    \                    (1,3,8,8)     0/0/0                             0      InputOperator:x
1    ConvRelu       INT8     NPU    (1,3,8,8),(8,3,3,3)  (1,8,8,8)     80/200/200            0%          96     Conv:first
2    Resize         INT8     CPU    (1,8,8,8),(0),(4)    (1,8,16,16)   0/0/0                             512    Resize:up
"""
RANKING = """
                 Operator Time Consuming Ranking Table
OpType   CallNumber   CPUTime(us)  GPUTime(us)  NPUTime(us)  TotalTime(us)  TimeRatio(%)
Pow      19           6400         0            0            6400           64.00%
Conv     72           0            0            900          900            9.00%
Reshape  5            100          0            300          400            4.00%
"""
OLD_RANKING = """
OpType       Call Number     CPU Time(us)    NPU Time(us)    Total Time(us)    Time Ratio(%)
ConvRelu     36              0               750             750               75.0
exSoftmax13  1               250             0               250               25.0
"""
ACCURACY = """
layer_name            simulator_error                         runtime_error
                  entire              single              entire           single_sim
               cos      euc        cos      euc        cos      euc        cos      euc
-----------------------------------------------------------------------------------------
[Add] 530    0.99999 | 0.9110    1.00000 | 0.0685    0.99691 | 18.113    1.00000 | 0.0382
[Conv] wide  1.00000 | 2988.4    0.99990 | 1366.2
[exGelu] act 0.99999 | 0.0113    1.00000 | 0.0019    0.95814 | 0.9074    0.99286 | 0.3760
[Add] last   0.99999 | 0.9357    1.00000 | 0.0686    0.94487 | 24.547    1.00000 | 0.0388
"""
OLD_ACCURACY = """
layer_name         simulator_error
                  entire    single
[Input] data     1.000000  1.000000
[Conv] fused
[Relu] narrow    0.980000  0.981000
[Conv] last      0.970000  0.999900
"""
TABLES = EVAL_PERF, OLD_EVAL_PERF, BUILD_TABLE, RANKING, OLD_RANKING, ACCURACY, OLD_ACCURACY
