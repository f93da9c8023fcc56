<?xml version="1.0" encoding="UTF-8"?>
<!--
  The registers of the RK3576 NPU. No manual describes them.

  A register or field without a meaning of its own has that of the RK3588's of the same name, or of the one that rk:same
  names; its place and unit may differ. The rest come from the vendor's streams, and from board measurements published in
  gregordinary/rocket-userspace and gahingwoo/linux-rk3576-npu.
  Those that start with "Guess" are inferred. tests/support/rockchip_formulas.py has the formula of each field that
  varies in a convolution. Widths are upper bounds: a field is taken to reach the next one.
-->
<database xmlns="http://nouveau.freedesktop.org/" xmlns:rk="urn:rkdiff">

<enum name="conv_mode" variants="RK3576">
  <value name="DIRECT" value="0"/>
  <value name="DEPTHWISE" value="1"/>
</enum>
<enum name="ew_operation" variants="RK3576">
  <value name="ALU" value="0"/>
  <value name="MULTIPLY" value="1"/>
  <value name="DIVIDE" value="2"/>
</enum>
<enum name="minmax" variants="RK3576">
  <value name="OFF" value="0"/>
  <value name="LARGEST_VALUE" value="0x25"/>
</enum>
<enum name="reorder" variants="RK3576">
  <value name="NONE" value="0"/>
  <value name="REGROUP" value="1"/>
  <value name="TRANSPOSE" value="2"/>
  <value name="DEAL" value="3"/>
</enum>

<domain name="PC" variants="RK3576">
  <reg32 offset="0x0030" name="TASK_CON">
    <bitfield name="TASK_NUMBER" low="0" high="15" brief="Tasks to run, at most 65,535."/>
    <bitfield name="TASK_PP_EN" pos="16"/>
    <bitfield name="TASK_COUNT_CLEAR" pos="17"/>
  </reg32>
  <reg32 offset="0x0048" name="TASK_STATUS">
    <bitfield name="TASK_STATUS" low="0" high="27" brief="The low 16 bits count finished tasks."/>
  </reg32>
</domain>

<domain name="CNA" variants="RK3576">
  <reg32 offset="0x1004" name="S_POINTER">
    <bitfield name="POINTER" pos="0"/>
    <bitfield name="POINTER_PP_EN" pos="1"/>
    <bitfield name="EXECUTER_PP_EN" pos="2"/>
    <bitfield name="POINTER_PP_MODE" pos="3"/>
    <bitfield name="POINTER_PP_CLEAR" pos="4"/>
    <bitfield name="EXECUTER_PP_CLEAR" pos="5"/>
    <bitfield name="EXECUTER" pos="16"/>
  </reg32>
  <reg32 offset="0x100c" name="CONV_CON1">
    <bitfield name="CONV_MODE" pos="0" type="conv_mode" rk:was="CNA_CONV_CON1.DEPTHWISE"/>
    <bitfield name="NONALIGN_DMA" pos="1" brief="Set for packed pixels."/>
    <bitfield name="FOLD_COLUMNS" pos="2"
        brief="For packed int8 pixels: the kernel's columns count as channels, four to a column."/>
    <bitfield name="IN_PRECISION" low="4" high="6" rk:was="CNA_CONV_CON1.PRECISION_0"/>
    <bitfield name="PROC_PRECISION" low="7" high="9" rk:was="CNA_CONV_CON1.PRECISION_1"/>
    <bitfield name="ARGB_IN" low="12" high="15"/>
    <bitfield name="WEIGHT_PRECISION" low="20" high="22" type="cna_precision" rk:was="CNA_CONV_CON1.PRECISION_2"
        brief="Guess: the type of the weights. The compiler gives it the input's."/>
    <bitfield name="GROUP_LINE_OFF" pos="29"/>
  </reg32>
  <reg32 offset="0x1010" name="CONV_CON2" brief="When the multiplier array may start.">
    <bitfield name="FEATURE_GRAINS" low="0" high="11" rk:usual="0xfff"
        brief="Guess: the input rows to wait for. The compiler always writes 0xfff."/>
  </reg32>
  <reg32 offset="0x1014" name="CONV_CON3">
    <bitfield name="CONV_X_STRIDE" low="0" high="2"/>
    <bitfield name="CONV_Y_STRIDE" low="3" high="5"/>
    <bitfield name="DECONV_X_STRIDE" low="8" high="10" add="1"/>
    <bitfield name="DECONV_Y_STRIDE" low="11" high="13" add="1"/>
    <bitfield name="ATROUS_X_DILATION" low="16" high="20" add="1"/>
    <bitfield name="ATROUS_Y_DILATION" low="21" high="25" add="1"/>
  </reg32>
  <reg32 offset="0x1018" name="CBUF_CON2" brief="The input's share of the convolution buffer, whose 16 banks of 64 KiB both cores use.">
    <bitfield name="DATA_END_BANK" low="0" high="7" rk:arithmetic="no"
        brief="The bank after the input's last. It is DATA_BANK, or twice that on the second of two cores."/>
    <bitfield name="DATA_BANK" low="8" high="15" rk:same="CNA_CBUF_CON0.DATA_BANK"/>
    <bitfield name="DATA_FETCH_EN" pos="30" rk:usual="1"
        brief="Guess. The compiler always sets it, and a board computes wrongly without it."/>
    <bitfield name="KEEP_ROWS" pos="31"
        brief="The first rows of the window are those that the previous task left in the CBUF, and are not fetched."/>
  </reg32>
  <reg32 offset="0x101c" name="WEIGHT_SIZE0">
    <bitfield name="WEIGHT_BYTES" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x1020" name="WEIGHT_SIZE1">
    <bitfield name="WEIGHT_BYTES_PER_KERNEL" low="0" high="18"/>
  </reg32>
  <reg32 offset="0x1024" name="WEIGHT_SIZE2">
    <bitfield name="WEIGHT_KERNELS" low="0" high="15" add="1"/>
    <bitfield name="WEIGHT_HEIGHT" low="16" high="23" add="1"/>
    <bitfield name="WEIGHT_WIDTH" low="24" high="31" add="1"/>
  </reg32>
  <reg32 offset="0x1028" name="DATA_SIZE1" brief="The input's channels, and its size in the convolution buffer.">
    <bitfield name="DATAIN_CHANNEL_REAL" low="0" high="15" add="1" brief="Input channels, as in the model."/>
    <bitfield name="FETCH_ENTRIES" low="16" high="31" rk:arithmetic="no"
        brief="The CBUF entries that the task fetches: DATA_ENTRIES times DMA_HEIGHT."/>
  </reg32>
  <reg32 offset="0x102c" name="DATA_SIZE0">
    <bitfield name="DATAIN_HEIGHT" low="0" high="15" add="1"/>
    <bitfield name="DATAIN_WIDTH" low="16" high="31" add="1"/>
  </reg32>
  <reg32 offset="0x1030" name="DATA_SIZE2" brief="Columns of the output, and the size of a group of kernels.">
    <bitfield name="DATAOUT_WIDTH" low="0" high="15" add="1"/>
    <bitfield name="KERNEL_GROUP_ATOMS" low="16" high="31" rk:arithmetic="no"
        brief="Atoms of the kernels that are computed together: 16 in fp16 and 32 in int8, or 1 and 2 in depthwise."/>
  </reg32>
  <reg32 offset="0x1034" name="DATA_SIZE3">
    <bitfield name="DATAOUT_ATOMICS" low="0" high="21" add="1"/>
  </reg32>
  <reg32 offset="0x1038" name="CBUF_CON3" brief="The weights' share of the convolution buffer.">
    <bitfield name="WEIGHT_END_BANK" low="0" high="7" rk:arithmetic="no"
        brief="The bank after the weights' last. The compiler writes 7 for one core, and 16 where two share weights."/>
    <bitfield name="DATA_REUSE" pos="30" rk:same="CNA_CBUF_CON0.DATA_REUSE"/>
    <bitfield name="WEIGHT_REUSE" pos="31" rk:same="CNA_CBUF_CON0.WEIGHT_REUSE"/>
  </reg32>
  <reg32 offset="0x103c" name="CBUF_CON4" brief="The input's window in the convolution buffer.">
    <bitfield name="WINDOW_START" low="0" high="15" brief="The entry at which the first row of the window lies."/>
    <bitfield name="ROW_ENTRIES" low="16" high="31" rk:arithmetic="no"
        brief="The entries that a row of the input takes."/>
  </reg32>
  <reg32 offset="0x1040" name="CBUF_CON0"
      brief="Places in the convolution buffer, in entries of 64 bytes. The RK3588 counts banks here.">
    <bitfield name="FETCH_START" low="0" high="15"
        brief="The entry at which the first fetched row goes: WINDOW_START and the rows that are kept."/>
    <bitfield name="WEIGHT_START" low="16" high="31" rk:arithmetic="no"
        brief="The entry at which the weights start, after the input: 1,024 times DATA_BANK on one core."/>
  </reg32>
  <reg32 offset="0x1044" name="CBUF_CON1">
    <bitfield name="DATA_ENTRIES" low="0" high="15"/>
    <bitfield name="DATA_WIDTH" low="16" high="31" rk:arithmetic="no" brief="The columns of a row in the CBUF."/>
  </reg32>
  <reg32 offset="0x1048" name="CVT_CON0" rk:runtime="yes">
    <bitfield name="CVT_BYPASS" pos="0" rk:runtime="yes"/>
    <bitfield name="CVT_TYPE" pos="1" rk:runtime="yes"/>
    <bitfield name="ROUND_TYPE" pos="2" rk:runtime="yes"/>
    <bitfield name="DATA_SIGN" pos="3" rk:runtime="yes"/>
    <bitfield name="CVT_TRUNCATE_0" low="4" high="9" rk:runtime="yes"/>
    <bitfield name="CVT_TRUNCATE_1" low="10" high="15" rk:runtime="yes"/>
    <bitfield name="CVT_TRUNCATE_2" low="16" high="21" rk:runtime="yes"/>
    <bitfield name="CVT_TRUNCATE_3" low="22" high="27" rk:runtime="yes"/>
  </reg32>
  <reg32 offset="0x104c" name="CVT_CON1" rk:runtime="yes" brief="The input converter's multipliers.">
    <bitfield name="CVT_SCALE0" low="0" high="15" rk:runtime="yes"/>
    <bitfield name="CVT_SCALE1" low="16" high="31" rk:runtime="yes" rk:same="CNA_CVT_CON2.CVT_SCALE1"/>
  </reg32>
  <reg32 offset="0x1050" name="CVT_CON2" rk:runtime="yes" brief="The input converter's multipliers.">
    <bitfield name="CVT_SCALE2" low="0" high="15" rk:runtime="yes" rk:same="CNA_CVT_CON3.CVT_SCALE2"/>
    <bitfield name="CVT_SCALE3" low="16" high="31" rk:runtime="yes" rk:same="CNA_CVT_CON4.CVT_SCALE3"/>
  </reg32>
  <reg32 offset="0x1054" name="CVT_OFFSET0" rk:runtime="yes" brief="An offset of the input converter.">
    <bitfield name="CVT_OFFSET0" low="0" high="31" type="int" rk:runtime="yes" rk:same="CNA_CVT_CON1.CVT_OFFSET0"/>
  </reg32>
  <reg32 offset="0x1058" name="CVT_OFFSET1" rk:runtime="yes" brief="An offset of the input converter.">
    <bitfield name="CVT_OFFSET1" low="0" high="31" type="int" rk:runtime="yes" rk:same="CNA_CVT_CON2.CVT_OFFSET1"/>
  </reg32>
  <reg32 offset="0x105c" name="CVT_OFFSET2" rk:runtime="yes" brief="An offset of the input converter.">
    <bitfield name="CVT_OFFSET2" low="0" high="31" type="int" rk:runtime="yes" rk:same="CNA_CVT_CON3.CVT_OFFSET2"/>
  </reg32>
  <reg32 offset="0x1060" name="CVT_OFFSET3" rk:runtime="yes" brief="An offset of the input converter.">
    <bitfield name="CVT_OFFSET3" low="0" high="31" type="int" rk:runtime="yes" rk:same="CNA_CVT_CON4.CVT_OFFSET3"/>
  </reg32>
  <reg32 offset="0x1064" name="CVT_CON5" rk:runtime="yes">
    <bitfield name="PER_CHANNEL_CVT_EN" low="0" high="31" rk:runtime="yes"
        brief="A bit for each lane that is converted. The compiler leaves it 0; the runtime writes 0x777 for RGB."/>
  </reg32>
  <reg32 offset="0x1068" name="RESERVED_1068" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x106c" name="RESERVED_106C" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x1070" name="PAD_CON2" rk:runtime="yes" brief="Padding of packed pixels.">
    <bitfield name="PIXEL_PAD_VALUE" low="0" high="31" type="int" rk:runtime="yes"
        brief="With FOLD_COLUMNS, the pixel that pads a row's ends, a byte for each channel, before the converter.">
      <doc>The compiler writes the model's means there. For other packed pixels it writes the zero point.</doc>
    </bitfield>
  </reg32>
  <reg32 offset="0x1074" name="DW_OFFSET" brief="What is added to int8 depthwise weights that are stored as one kernel.">
    <bitfield name="DW_OFFSET_0" low="0" high="7"
        brief="For even channels, from -127 to 128. Inferred from the vendor's linear Resize, where both bytes are 0x80."/>
    <bitfield name="DW_OFFSET_1" low="8" high="15" brief="The same for odd channels."/>
  </reg32>
  <reg32 offset="0x1078" name="FC_DATA_SIZE0">
    <bitfield name="DMA_HEIGHT" low="0" high="15" add="1"
        brief="The rows that are fetched, which leaves out those that are kept."/>
    <bitfield name="DMA_WIDTH" low="16" high="31" add="1" brief="The atoms that are fetched of each row."/>
  </reg32>
  <reg32 offset="0x107c" name="FC_DATA_SIZE1">
    <bitfield name="DMA_CHANNEL" low="0" high="15" add="1"
        brief="The input channels that are fetched, as in the model."/>
  </reg32>
  <reg32 offset="0x1080" name="PAD_CON0" brief="Padding that some window reaches.">
    <bitfield name="PAD_TOP" low="0" high="7"/>
    <bitfield name="PAD_LEFT" low="8" high="15"/>
    <bitfield name="PAD_BOTTOM" low="16" high="23" brief="Rows below."/>
    <bitfield name="PAD_RIGHT" low="24" high="31" brief="Columns to the right."/>
  </reg32>
  <reg32 offset="0x1084" name="PAD_CON1" rk:runtime="yes">
    <bitfield name="PAD_VALUE" low="0" high="31" type="int" rk:runtime="yes"
        brief="What padding holds. With FOLD_COLUMNS it has a byte for each channel, and pads only above and below."/>
  </reg32>
  <reg32 offset="0x1088" name="FEATURE_DATA_ADDR">
    <bitfield name="FEATURE_BASE_ADDR" low="0" high="31" type="address"/>
  </reg32>
  <reg32 offset="0x108c" name="DMA_CON0">
    <bitfield name="DATA_BURST_LEN" low="0" high="3" add="1"/>
    <bitfield name="WEIGHT_BURST_LEN" low="16" high="19" add="1"/>
    <bitfield name="OV4K_BYPASS" pos="31"/>
  </reg32>
  <reg32 offset="0x1090" name="DMA_CON1">
    <bitfield name="LINE_STRIDE" low="0" high="27"
        brief="Atoms from one group of four input rows to the next, or from row to row with GROUP_LINE_OFF."/>
  </reg32>
  <reg32 offset="0x1094" name="DMA_CON2">
    <bitfield name="SURF_STRIDE" low="0" high="27"
        brief="Atoms from one input plane to the next. The RK3588 takes four rows off this."/>
  </reg32>
  <reg32 offset="0x1098" name="DMA_CON3" brief="How much of each input plane is fetched.">
    <bitfield name="SURF_ATOMS" low="0" high="27" rk:arithmetic="no"
        brief="DMA_WIDTH times DMA_HEIGHT, rounded up to 4 for planes of several pixels."/>
  </reg32>
  <reg32 offset="0x109c" name="RESERVED_109C" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x1100" name="DCOMP_CTRL">
    <bitfield name="DECOMP_CONTROL" low="0" high="2"/>
    <bitfield name="WT_DEC_BYPASS" pos="3"/>
  </reg32>
  <reg32 offset="0x1104" name="DCOMP_REGNUM">
    <bitfield name="DCOMP_REGNUM" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x1110" name="DCOMP_ADDR0">
    <bitfield name="DECOMPRESS_ADDR0" low="0" high="31" type="address"/>
  </reg32>
  <reg32 offset="0x1140" name="DCOMP_AMOUNT0">
    <bitfield name="DCOMP_AMOUNT0" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x1144" name="DCOMP_AMOUNT1">
    <bitfield name="DCOMP_AMOUNT1" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x118c" name="DMA_CON4" brief="The length of a row, for the fetch.">
    <bitfield name="LAST_ATOM_0" low="0" high="15" add="1" rk:arithmetic="no"
        brief="The columns of a planar row, or the CBUF entries of a row of packed pixels."/>
    <bitfield name="LAST_ATOM_1" low="16" high="31" add="1" rk:arithmetic="no"
        brief="The same, and one more with FOLD_COLUMNS."/>
  </reg32>
</domain>

<domain name="CORE" variants="RK3576">
  <reg32 offset="0x3004" name="S_POINTER">
    <bitfield name="POINTER" pos="0"/>
    <bitfield name="POINTER_PP_EN" pos="1"/>
    <bitfield name="EXECUTER_PP_EN" pos="2"/>
    <bitfield name="POINTER_PP_MODE" pos="3"/>
    <bitfield name="POINTER_PP_CLEAR" pos="4"/>
    <bitfield name="EXECUTER_PP_CLEAR" pos="5"/>
    <bitfield name="EXECUTER" pos="16"/>
  </reg32>
  <reg32 offset="0x3018" name="MISC_CFG">
    <bitfield name="QD_EN" pos="0"/>
    <bitfield name="DW_EN" pos="1"/>
    <bitfield name="DW_INT8_EN" pos="3"
        brief="Guess: a second bit of the depthwise mode. The compiler makes it DW_EN."/>
    <bitfield name="ARGB_EN" pos="7" brief="Set for packed pixels."/>
    <bitfield name="PROC_PRECISION" low="8" high="10" rk:was="CORE_MISC_CFG.PRECISION"/>
    <bitfield name="STRIPE_EN" pos="28" rk:arithmetic="no"
        brief="Guess: an order of work. The compiler sets it except in a linear Resize."/>
  </reg32>
  <reg32 offset="0x301c" name="DATAOUT_SIZE_0">
    <bitfield name="DATAOUT_WIDTH" low="0" high="15" add="1"/>
    <bitfield name="DATAOUT_HEIGHT" low="16" high="31" add="1"/>
  </reg32>
  <reg32 offset="0x3020" name="DATAOUT_SIZE_1">
    <bitfield name="DATAOUT_CHANNEL" low="0" high="15" add="1" brief="Output channels, as in the model."/>
  </reg32>
  <reg32 offset="0x3024" name="CLIP_TRUNCATE">
    <bitfield name="CLIP_TRUNCATE" low="0" high="4"/>
    <bitfield name="ROUND_TYPE" pos="6"/>
  </reg32>
</domain>

<domain name="DPU" variants="RK3576">
  <reg32 offset="0x4004" name="S_POINTER">
    <bitfield name="POINTER" pos="0"/>
    <bitfield name="POINTER_PP_EN" pos="1"/>
    <bitfield name="EXECUTER_PP_EN" pos="2"/>
    <bitfield name="POINTER_PP_MODE" pos="3"/>
    <bitfield name="POINTER_PP_CLEAR" pos="4"/>
    <bitfield name="EXECUTER_PP_CLEAR" pos="5"/>
    <bitfield name="EXECUTER" pos="16"/>
  </reg32>
  <reg32 offset="0x400c" name="FEATURE_MODE_CFG">
    <bitfield name="FLYING_MODE" pos="0"/>
    <bitfield name="OUTPUT_MODE" low="1" high="2"/>
    <bitfield name="CONV_MODE" pos="3" type="conv_mode" rk:was="DPU_FEATURE_MODE_CFG.DEPTHWISE"/>
    <bitfield name="NONALIGN" pos="25"/>
    <bitfield name="LAST_ATOM_BYTES" low="26" high="29"
        brief="When TP_MODE regroups: the bytes that are kept of each plane's last atom, or 0 for all."/>
    <bitfield name="STRIPE_EN" pos="30" rk:arithmetic="no"
        brief="Guess: an order of work. The compiler sets it after a convolution."/>
  </reg32>
  <reg32 offset="0x4010" name="DATA_FORMAT"
      brief="Element types. That of the input is DPU_RDMA's or the convolution's.">
    <bitfield name="PROC_PRECISION" low="0" high="2" rk:was="DPU_DATA_FORMAT.PRECISION_0"/>
    <bitfield name="OUT_PRECISION" low="29" high="31" rk:was="DPU_DATA_FORMAT.PRECISION_1"/>
  </reg32>
  <reg32 offset="0x4014" name="OFFSET_PEND">
    <bitfield name="OFFSET_PEND" low="0" high="15"/>
  </reg32>
  <reg32 offset="0x4018" name="DST_BASE_ADDR">
    <bitfield name="DST_BASE_ADDR" low="0" high="31" type="address"/>
  </reg32>
  <reg32 offset="0x401c" name="DST_SURF_STRIDE">
    <bitfield name="DST_SURF_STRIDE" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x4020" name="DATA_CUBE_WIDTH">
    <bitfield name="WIDTH" low="0" high="15" add="1"/>
  </reg32>
  <reg32 offset="0x4024" name="DATA_CUBE_HEIGHT">
    <bitfield name="HEIGHT" low="0" high="15" add="1"/>
    <bitfield name="MINMAX_CTL" type="minmax" low="16" high="21"
        brief="0x25 keeps only the largest channel of each pixel, as in a softmax."/>
  </reg32>
  <reg32 offset="0x4028" name="DATA_CUBE_NOTCH_ADDR">
    <bitfield name="NOTCH_ADDR_0" low="0" high="15"/>
    <bitfield name="NOTCH_ADDR_1" low="16" high="31"/>
  </reg32>
  <reg32 offset="0x402c" name="DATA_CUBE_CHANNEL">
    <bitfield name="CHANNEL" low="0" high="15" add="1" brief="Output channels, as in the model."/>
  </reg32>
  <reg32 offset="0x4030" name="WDMA_SIZE_0">
    <bitfield name="GROUPED" pos="4" rk:arithmetic="no"
        brief="Set after a convolution, whose planes arrive in groups."/>
    <bitfield name="BURST_LEN" low="8" high="11" add="1" rk:same="DPU_FEATURE_MODE_CFG.BURST_LEN"/>
    <bitfield name="CHANNEL_WDMA" low="16" high="31" add="1"/>
  </reg32>
  <reg32 offset="0x4034" name="WDMA_SIZE_1">
    <bitfield name="WIDTH_WDMA" low="0" high="15" add="1"/>
    <bitfield name="HEIGHT_WDMA" low="16" high="31" add="1"/>
  </reg32>
  <reg32 offset="0x4038" name="BS_CFG" rk:reset="0x53"
      brief="The first stage: weight offset, add, limit, multiply, shift, limit. Biases go here.">
    <bitfield name="BS_BYPASS" pos="0"/>
    <bitfield name="OD_BYPASS" pos="1" rk:same="DPU_BS_OW_CFG.OD_BYPASS"/>
    <bitfield name="OW_MUL_BYPASS" pos="4"
        brief="Do not multiply the sum of the inputs by the weight offset. The compiler makes it OD_BYPASS."/>
    <bitfield name="BS_ALU_BYPASS" pos="6"/>
    <bitfield name="BS_ALU_SRC" pos="7"/>
    <bitfield name="OW_ALU_ALGO" low="16" high="18" type="alu" brief="How the weight offset's term joins the sum."/>
    <bitfield name="BS_ALU_ALGO" low="19" high="22"/>
  </reg32>
  <reg32 offset="0x403c" name="RESERVED_403C" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x4044" name="BS_MUL_CFG" rk:reset="0x2" brief="The first stage's multiplier.">
    <bitfield name="OW_SRC" pos="0" rk:same="DPU_BS_OW_CFG.OW_SRC"/>
    <bitfield name="BS_SHIFT_BYPASS" pos="1"
        brief="Do not shift the product. Otherwise the shifts are among the shared operands."/>
    <bitfield name="BS_MUL_PRELU" pos="2" rk:same="DPU_BS_CFG.BS_MUL_PRELU"/>
  </reg32>
  <reg32 offset="0x4048" name="BS_ALU_MIN" rk:reset="0x80000000" brief="Limits the result of the stage's addition.">
    <bitfield name="BS_ALU_MIN" low="0" high="31" type="int"
        brief="The least value: 0 for a ReLU. A negative float is stored as the negated bits of its magnitude."/>
  </reg32>
  <reg32 offset="0x404c" name="BS_ALU_MAX" rk:reset="0x7fffffff" brief="Limits the result of the stage's addition.">
    <bitfield name="BS_ALU_MAX" low="0" high="31" type="int" brief="The greatest value, or 0x7fffffff for none."/>
  </reg32>
  <reg32 offset="0x4050" name="BS_OW_CFG" rk:reset="0x20000"
      brief="How the output is grouped and reordered, and the first stage's multiplier.">
    <bitfield name="SIZE_E_0" low="0" high="3" add="1"/>
    <bitfield name="SIZE_E_1" low="4" high="7" add="1"/>
    <bitfield name="SIZE_E_LAST" low="8" high="11" add="1" brief="The planes of the last group, which may be fewer."/>
    <bitfield name="SIZE_E_2" low="12" high="15" add="1"/>
    <bitfield name="BS_MUL_SRC" pos="16" rk:same="DPU_BS_MUL_CFG.BS_MUL_SRC"/>
    <bitfield name="BS_MUL_BYPASS" pos="17" rk:same="DPU_BS_CFG.BS_MUL_BYPASS"/>
    <bitfield name="TP_MODE" low="20" high="21" type="reorder"
        brief="How the writer reorders what it is sent. The RK3588 has a bit for each."/>
    <bitfield name="TP_PRECISION" pos="22" rk:same="DPU_WDMA_SIZE_0.TP_PRECISION"/>
    <bitfield name="INPUT_SUM_EN" pos="31"
        brief="Guess: the CORE sends the sum of the inputs, for the weight offset. Set in direct int8 convolutions."/>
  </reg32>
  <reg32 offset="0x4058" name="BS_MUL_MIN" rk:reset="0x80000000"
      brief="Limits the result of the stage's multiplication.">
    <bitfield name="BS_MUL_MIN" low="0" high="31" type="int"
        brief="The least value, as int32 or float32: 0 for a ReLU, or 0x80000000 for none."/>
  </reg32>
  <reg32 offset="0x405c" name="BS_MUL_MAX" rk:reset="0x7fffffff"
      brief="Limits the result of the stage's multiplication.">
    <bitfield name="BS_MUL_MAX" low="0" high="31" type="int" brief="The greatest value, or 0x7fffffff for none."/>
  </reg32>
  <reg32 offset="0x4060" name="BN_CFG" rk:reset="0x903" brief="The second stage: add, limit, multiply, shift, limit.">
    <bitfield name="BN_BYPASS" pos="0"/>
    <bitfield name="BN_ALU_BYPASS" pos="1"/>
    <bitfield name="BN_ALU_SRC" pos="2"/>
    <bitfield name="BN_ALU_ALGO" low="4" high="7"/>
    <bitfield name="BN_MUL_BYPASS" pos="8"/>
    <bitfield name="BN_MUL_SRC" pos="9" rk:same="DPU_BN_MUL_CFG.BN_MUL_SRC"/>
    <bitfield name="BN_MUL_PRELU" pos="10"/>
    <bitfield name="BN_SHIFT_BYPASS" pos="11"
        brief="Do not shift the product. Otherwise the shifts are among the shared operands."/>
  </reg32>
  <reg32 offset="0x406c" name="BN_ALU_MIN" rk:reset="0x80000000" brief="Limits the result of the stage's addition.">
    <bitfield name="BN_ALU_MIN" low="0" high="31" type="int"
        brief="The least value: 0 for a ReLU. A negative float is stored as the negated bits of its magnitude."/>
  </reg32>
  <reg32 offset="0x4070" name="BN_ALU_MAX" rk:reset="0x7fffffff" brief="Limits the result of the stage's addition.">
    <bitfield name="BN_ALU_MAX" low="0" high="31" type="int" brief="The greatest value, or 0x7fffffff for none."/>
  </reg32>
  <reg32 offset="0x4074" name="BN_MUL_MIN" rk:reset="0x80000000"
      brief="Limits the result of the stage's multiplication.">
    <bitfield name="BN_MUL_MIN" low="0" high="31" type="int"
        brief="The least value, as int32 or float32: 0 for a ReLU, or 0x80000000 for none."/>
  </reg32>
  <reg32 offset="0x4078" name="BN_MUL_MAX" rk:reset="0x7fffffff"
      brief="Limits the result of the stage's multiplication.">
    <bitfield name="BN_MUL_MAX" low="0" high="31" type="int" brief="The greatest value, or 0x7fffffff for none."/>
  </reg32>
  <reg32 offset="0x407c" name="EW_CFG" rk:reset="0x10041c1" brief="The element-wise stage and the lookup table.">
    <bitfield name="EW_BYPASS" pos="0"/>
    <bitfield name="EW_OP_TYPE" low="2" high="3" type="ew_operation"/>
    <bitfield name="EW_MUL_SRC" pos="4" type="operand_source" brief="Where the multiplier's operand comes from."/>
    <bitfield name="EW_MUL_BYPASS" pos="6" brief="Do not multiply."/>
    <bitfield name="EW_LUT_BYPASS" pos="7"/>
    <bitfield name="EW_OP_CVT_BYPASS" pos="8"/>
    <bitfield name="EW_DIV_SRC" pos="13" type="operand_source" brief="Where the divisor comes from."/>
    <bitfield name="EW_DIV_BYPASS" pos="14" brief="Do not divide."/>
    <bitfield name="EW_ALU_SRC" pos="15" type="operand_source" brief="Where the ALU's operand comes from."/>
    <bitfield name="EW_ALU_ALGO" low="16" high="19"/>
    <bitfield name="EW_ALU_BYPASS" pos="24" brief="Skip the ALU."/>
    <bitfield name="EW_CVT_TYPE" pos="31"/>
  </reg32>
  <reg32 offset="0x4080" name="EW_CVT_OFFSET_VALUE">
    <bitfield name="EW_OP_CVT_OFFSET" low="0" high="15" type="int"/>
    <bitfield name="RUN_COUNT" low="16" high="31"
        brief="When TP_MODE regroups: the runs to cut the output into, each of them padded to whole atoms."/>
  </reg32>
  <reg32 offset="0x4084" name="EW_CVT_SCALE_VALUE">
    <bitfield name="EW_OP_CVT_SCALE" low="0" high="15"/>
    <bitfield name="EW_OP_CVT_SHIFT" low="16" high="21"/>
    <bitfield name="EW_TRUNCATE" low="22" high="31"/>
  </reg32>
  <reg32 offset="0x4088" name="EW_ALU_MIN" rk:reset="0x80000000" brief="Limits the element-wise stage's result.">
    <bitfield name="EW_ALU_MIN" low="0" high="31" type="int"
        brief="The least value: 0 for a ReLU. A negative float is stored as the negated bits of its magnitude."/>
  </reg32>
  <reg32 offset="0x408c" name="EW_ALU_MAX" rk:reset="0x7fffffff" brief="Limits the element-wise stage's result.">
    <bitfield name="EW_ALU_MAX" low="0" high="31" type="int" brief="The greatest value, or 0x7fffffff for none."/>
  </reg32>
  <reg32 offset="0x4090" name="EW_OP_VALUE_0">
    <bitfield name="EW_OPERAND_0" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x4094" name="EW_OP_VALUE_1">
    <bitfield name="EW_OPERAND_1" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x409c" name="RESERVED_409C" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x40a4" name="EW_MUL_MIN" rk:reset="0x80000000" brief="Limits what reaches the output converter.">
    <bitfield name="EW_MUL_MIN" low="0" high="31" type="int"
        brief="The least value, as int32 or float32: 0 for a ReLU, or 0x80000000 for none."/>
  </reg32>
  <reg32 offset="0x40a8" name="EW_MUL_MAX" rk:reset="0x7fffffff" brief="Limits what reaches the output converter.">
    <bitfield name="EW_MUL_MAX" low="0" high="31" type="int" brief="The greatest value, or 0x7fffffff for none."/>
  </reg32>
  <reg32 offset="0x40ac" name="OUT_CVT_OFFSET">
    <bitfield name="OUT_CVT_OFFSET" low="0" high="31" type="int"/>
  </reg32>
  <reg32 offset="0x40b0" name="OUT_CVT_SCALE" rk:reset="0x1">
    <bitfield name="OUT_CVT_SCALE" low="0" high="15"/>
    <bitfield name="FP32TOFP16_EN" pos="16"/>
  </reg32>
  <reg32 offset="0x40b4" name="OUT_CVT_SHIFT">
    <bitfield name="OUT_CVT_SHIFT" low="0" high="11"/>
    <bitfield name="MINUS_EXP" low="12" high="19"/>
    <bitfield name="CVT_ROUND" pos="30"/>
    <bitfield name="CVT_TYPE" pos="31"/>
  </reg32>
  <reg32 offset="0x40b8" name="SURFACE_ADD" brief="From one group of output planes to the next.">
    <bitfield name="GROUP_NOTCH" low="0" high="31" type="int"
        brief="Atoms from the end of what the task writes of a group's first plane to the next group's start."/>
  </reg32>
  <reg32 offset="0x40bc" name="RESERVED_40BC" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x40c0" name="WDMA_CFG" brief="Settings of the writer.">
    <bitfield name="FROM_CORE" pos="8" rk:arithmetic="no" brief="Set after a convolution."/>
    <bitfield name="WDMA_LIMITS" low="16" high="27" rk:usual="0x444" rk:arithmetic="no"
        brief="Not known. The compiler always writes 0x444."/>
  </reg32>
  <reg32 offset="0x40c8" name="WDMA_SIZE_2" brief="The size of a reordered output.">
    <bitfield name="SURF_LEN" low="0" high="31" rk:same="DPU_FEATURE_MODE_CFG.SURF_LEN"/>
  </reg32>
  <reg32 offset="0x40cc" name="WDMA_SIZE_3" brief="The size of a reordered output.">
    <bitfield name="RUN_LENGTH" low="0" high="31" brief="The bytes of each of RUN_COUNT runs."/>
  </reg32>
  <reg32 offset="0x40d0" name="WDMA_MASK" brief="The bytes of an atom that are written.">
    <bitfield name="BYTE_MASK" low="0" high="15" rk:usual="0xffff"
        brief="A bit for each byte. The compiler sets all; on a board, bytes without theirs stay unwritten."/>
    <bitfield name="ACROSS_PLANES" pos="19" rk:arithmetic="no"
        brief="Not known. The compiler sets it where a softmax takes the maximum of several planes."/>
    <bitfield name="WDMA_EN" pos="22" rk:usual="1" rk:arithmetic="no" brief="Not known. The compiler always sets it."/>
  </reg32>
  <reg32 offset="0x4100" name="LUT_ACCESS_CFG">
    <bitfield name="LUT_ADDR" low="0" high="9"/>
    <bitfield name="LUT_TABLE_ID" pos="16"/>
    <bitfield name="LUT_ACCESS_TYPE" pos="17"/>
  </reg32>
  <reg32 offset="0x4104" name="LUT_ACCESS_DATA">
    <bitfield name="LUT_ACCESS_DATA" low="0" high="15" type="int"/>
    <bitfield name="RESERVED_0" low="16" high="31"/>
  </reg32>
  <reg32 offset="0x4108" name="LUT_CFG">
    <bitfield name="LUT_MODE" low="0" high="7"
        brief="6 in a task that looks values up, with the two tables meeting at 0."/>
    <bitfield name="LUT_LOAD" low="16" high="23" brief="0xff in a task that loads the tables."/>
    <bitfield name="LUT_USE" pos="25" brief="Set in a task that looks values up."/>
  </reg32>
  <reg32 offset="0x410c" name="LUT_INFO">
    <bitfield name="LUT_LE_INDEX_SELECT" low="8" high="15"/>
    <bitfield name="LUT_LO_INDEX_SELECT" low="16" high="23"/>
  </reg32>
  <reg32 offset="0x4110" name="LUT_LE_START">
    <bitfield name="LUT_LE_START" low="0" high="31" type="int"/>
  </reg32>
  <reg32 offset="0x4114" name="LUT_LE_START_1" brief="The start of the lower table, for another lane.">
    <bitfield name="LUT_LE_START_1" low="0" high="31" type="int" brief="A copy of LUT_LE_START."/>
  </reg32>
  <reg32 offset="0x4118" name="LUT_LE_START_2" brief="The start of the lower table, for another lane.">
    <bitfield name="LUT_LE_START_2" low="0" high="31" type="int" brief="A copy of LUT_LE_START."/>
  </reg32>
  <reg32 offset="0x411c" name="LUT_LE_START_3" brief="The start of the lower table, for another lane.">
    <bitfield name="LUT_LE_START_3" low="0" high="31" type="int" brief="A copy of LUT_LE_START."/>
  </reg32>
  <reg32 offset="0x4120" name="RESERVED_4120" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x4130" name="RESERVED_4130" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x4140" name="LUT_LO_END">
    <bitfield name="LUT_LO_END" low="0" high="31" type="int"/>
  </reg32>
  <reg32 offset="0x4144" name="LUT_LO_END_1" brief="The end of the upper table, for another lane.">
    <bitfield name="LUT_LO_END_1" low="0" high="31" type="int" brief="A copy of LUT_LO_END."/>
  </reg32>
  <reg32 offset="0x4148" name="LUT_LO_END_2" brief="The end of the upper table, for another lane.">
    <bitfield name="LUT_LO_END_2" low="0" high="31" type="int" brief="A copy of LUT_LO_END."/>
  </reg32>
  <reg32 offset="0x414c" name="LUT_LO_END_3" brief="The end of the upper table, for another lane.">
    <bitfield name="LUT_LO_END_3" low="0" high="31" type="int" brief="A copy of LUT_LO_END."/>
  </reg32>
  <reg32 offset="0x4150" name="LUT_LE_SLOPE_SCALE" brief="The slope below the tables, in four copies.">
    <bitfield name="LUT_LE_SLOPE_UFLOW_SCALE" low="0" high="15"/>
    <bitfield name="LUT_LE_SLOPE_UFLOW_SCALE_1" low="16" high="31" brief="A copy."/>
  </reg32>
  <reg32 offset="0x4154" name="LUT_LE_SLOPE_SCALE_1" brief="The slope below the tables, in four copies.">
    <bitfield name="LUT_LE_SLOPE_UFLOW_SCALE_2" low="0" high="15" brief="A copy."/>
    <bitfield name="LUT_LE_SLOPE_UFLOW_SCALE_3" low="16" high="31" brief="A copy."/>
  </reg32>
  <reg32 offset="0x4160" name="LUT_LE_SLOPE_SHIFT"
      brief="The right shift of the slope below the tables, in four copies.">
    <bitfield name="LUT_LE_SLOPE_UFLOW_SHIFT" low="0" high="4"/>
    <bitfield name="LUT_LE_SLOPE_UFLOW_SHIFT_1" low="8" high="12" brief="A copy."/>
    <bitfield name="LUT_LE_SLOPE_UFLOW_SHIFT_2" low="16" high="20" brief="A copy."/>
    <bitfield name="LUT_LE_SLOPE_UFLOW_SHIFT_3" low="24" high="28" brief="A copy."/>
  </reg32>
  <reg32 offset="0x4170" name="LUT_LO_SLOPE_SCALE" brief="The slope above the tables, in four copies.">
    <bitfield name="LUT_LO_SLOPE_OFLOW_SCALE" low="0" high="15"/>
    <bitfield name="LUT_LO_SLOPE_OFLOW_SCALE_1" low="16" high="31" brief="A copy."/>
  </reg32>
  <reg32 offset="0x4174" name="LUT_LO_SLOPE_SCALE_1" brief="The slope above the tables, in four copies.">
    <bitfield name="LUT_LO_SLOPE_OFLOW_SCALE_2" low="0" high="15" brief="A copy."/>
    <bitfield name="LUT_LO_SLOPE_OFLOW_SCALE_3" low="16" high="31" brief="A copy."/>
  </reg32>
  <reg32 offset="0x4184" name="LUT_LO_SLOPE_SHIFT"
      brief="The right shift of the slope above the tables, in four copies.">
    <bitfield name="LUT_LO_SLOPE_OFLOW_SHIFT" low="0" high="4"/>
    <bitfield name="LUT_LO_SLOPE_OFLOW_SHIFT_1" low="8" high="12" brief="A copy."/>
    <bitfield name="LUT_LO_SLOPE_OFLOW_SHIFT_2" low="16" high="20" brief="A copy."/>
    <bitfield name="LUT_LO_SLOPE_OFLOW_SHIFT_3" low="24" high="28" brief="A copy."/>
  </reg32>
  <reg32 offset="0x4188" name="LUT_UFLOW_VALUE" brief="Where the slope below the tables starts.">
    <bitfield name="LUT_UFLOW_VALUE" low="16" high="31" type="int" brief="The result at that end of the tables."/>
  </reg32>
  <reg32 offset="0x418c" name="LUT_UFLOW_VALUE_1" brief="Where the slope below the tables starts.">
    <bitfield name="LUT_UFLOW_VALUE_1" low="0" high="15" type="int" brief="A copy."/>
    <bitfield name="LUT_UFLOW_VALUE_2" low="16" high="31" type="int" brief="A copy."/>
  </reg32>
  <reg32 offset="0x4190" name="LUT_OFLOW_VALUE" brief="Where the slope above the tables starts.">
    <bitfield name="LUT_OFLOW_VALUE" low="16" high="31" type="int" brief="The result at that end of the tables."/>
  </reg32>
  <reg32 offset="0x4194" name="LUT_OFLOW_VALUE_1" brief="Where the slope above the tables starts.">
    <bitfield name="LUT_OFLOW_VALUE_1" low="0" high="15" type="int" brief="A copy."/>
    <bitfield name="LUT_OFLOW_VALUE_2" low="16" high="31" type="int" brief="A copy."/>
  </reg32>
</domain>

<domain name="DPU_RDMA" variants="RK3576">
  <reg32 offset="0x5004" name="RDMA_S_POINTER">
    <bitfield name="POINTER" pos="0"/>
    <bitfield name="POINTER_PP_EN" pos="1"/>
    <bitfield name="EXECUTER_PP_EN" pos="2"/>
    <bitfield name="POINTER_PP_MODE" pos="3"/>
    <bitfield name="POINTER_PP_CLEAR" pos="4"/>
    <bitfield name="EXECUTER_PP_CLEAR" pos="5"/>
    <bitfield name="EXECUTER" pos="16"/>
  </reg32>
  <reg32 offset="0x500c" name="RDMA_DATA_CUBE_WIDTH">
    <bitfield name="WIDTH" low="0" high="15" add="1"/>
  </reg32>
  <reg32 offset="0x5010" name="RDMA_DATA_CUBE_HEIGHT">
    <bitfield name="HEIGHT" low="0" high="15" add="1"/>
  </reg32>
  <reg32 offset="0x5014" name="RDMA_DATA_CUBE_CHANNEL">
    <bitfield name="CHANNEL" low="0" high="15" add="1"/>
  </reg32>
  <reg32 offset="0x5018" name="RDMA_SRC_BASE_ADDR">
    <bitfield name="SRC_BASE_ADDR" low="0" high="31" type="address"/>
  </reg32>
  <reg32 offset="0x501c" name="RDMA_BRDMA_CFG">
    <bitfield name="BRDMA_COMMON_USE" low="1" high="4"
        brief="The operands that all channels share, with the bits of BRDMA_DATA_USE."/>
    <bitfield name="BRDMA_DATA_USE" low="8" high="11"/>
  </reg32>
  <reg32 offset="0x5020" name="RDMA_BS_BASE_ADDR">
    <bitfield name="BS_BASE_ADDR" low="0" high="31" type="address"/>
  </reg32>
  <reg32 offset="0x5024" name="RDMA_BS_COMMON_ADDR" rk:role="constant"
      brief="Where the first stage's shared operands lie.">
    <bitfield name="BS_COMMON_ADDR" low="0" high="31" type="address" rk:was="DPU_RDMA_ADDRESS_5024.ADDRESS"
        brief="A table of eight channels, of which the first counts. It takes the place of the RK3588's operand registers."/>
  </reg32>
  <reg32 offset="0x5028" name="RDMA_NRDMA_CFG">
    <bitfield name="NRDMA_COMMON_USE" low="1" high="4"
        brief="The operands that all channels share, with the bits of NRDMA_DATA_USE."/>
    <bitfield name="NRDMA_DATA_USE" low="8" high="11"/>
  </reg32>
  <reg32 offset="0x502c" name="RDMA_BN_BASE_ADDR">
    <bitfield name="BN_BASE_ADDR" low="0" high="31" type="address"/>
  </reg32>
  <reg32 offset="0x5030" name="RDMA_BN_COMMON_ADDR" rk:role="constant"
      brief="Where the second stage's shared operands lie.">
    <bitfield name="BN_COMMON_ADDR" low="0" high="31" type="address" rk:was="DPU_RDMA_ADDRESS_5030.ADDRESS"
        brief="A table of eight channels, of which the first counts. It takes the place of the RK3588's operand registers."/>
  </reg32>
  <reg32 offset="0x5034" name="RDMA_ERDMA_CFG">
    <bitfield name="ERDMA_DISABLE" pos="0"/>
    <bitfield name="OV4K_BYPASS" pos="1"/>
    <bitfield name="ERDMA_DATA_SIZE" low="2" high="3"/>
    <bitfield name="COMMON_EN" pos="6" rk:arithmetic="no"
        brief="Guess: some reader other than the main one fetches. Set with shared operands or an element-wise one."/>
    <bitfield name="ADDEND_EN" pos="28" rk:arithmetic="no" brief="Guess: the operand is added to a convolution's sums."/>
    <bitfield name="ERDMA_DATA_MODE" low="30" high="31"/>
  </reg32>
  <reg32 offset="0x5038" name="RDMA_EW_BASE_ADDR">
    <bitfield name="EW_BASE_ADDR" low="0" high="31" type="address"/>
  </reg32>
  <reg32 offset="0x5040" name="RDMA_EW_SURF_STRIDE">
    <bitfield name="EW_SURF_STRIDE" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x5044" name="RDMA_FEATURE_MODE_CFG">
    <bitfield name="FLYING_MODE" pos="0"/>
    <bitfield name="CONV_MODE" pos="1" type="conv_mode"/>
    <bitfield name="MRDMA_FP16TOFP32_EN" pos="3"/>
    <bitfield name="MRDMA_DISABLE" pos="4"/>
    <bitfield name="PROC_PRECISION" low="5" high="7"/>
    <bitfield name="COMB_USE" low="8" high="10"/>
    <bitfield name="IN_PRECISION" low="15" high="17"/>
    <bitfield name="STRIPE_EN" pos="30" rk:arithmetic="no"
        brief="Guess: an order of work. The compiler sets it after a convolution."/>
  </reg32>
  <reg32 offset="0x5048" name="RDMA_SRC_DMA_CFG">
    <bitfield name="KERNEL_WIDTH" low="0" high="2" add="1"/>
    <bitfield name="KERNEL_HEIGHT" low="3" high="5" add="1"/>
    <bitfield name="KERNEL_STRIDE_WIDTH" low="6" high="8" add="1"/>
    <bitfield name="KERNEL_STRIDE_HEIGHT" low="9" high="11" add="1"/>
    <bitfield name="UNPOOLING_EN" pos="12"/>
  </reg32>
  <reg32 offset="0x504c" name="RDMA_SURF_NOTCH">
    <bitfield name="SURF_NOTCH_ADDR" low="0" high="31" type="int"/>
  </reg32>
  <reg32 offset="0x5064" name="RDMA_PAD_CFG">
    <bitfield name="PAD_LEFT" low="0" high="2"/>
    <bitfield name="PAD_TOP" low="4" high="6"/>
    <bitfield name="PAD_VALUE" low="16" high="31"/>
  </reg32>
  <reg32 offset="0x506c" name="RDMA_EW_SURF_NOTCH">
    <bitfield name="EW_SURF_NOTCH" low="0" high="31" type="int"
        brief="Atoms to skip after each plane of the operand or, after a convolution, as GROUP_NOTCH does."/>
  </reg32>
  <reg32 offset="0x5078" name="RDMA_LINE_NOTCH" brief="The gap between rows of the main operand.">
    <bitfield name="LINE_NOTCH_ADDR" low="0" high="31" rk:same="DPU_RDMA_RDMA_SRC_DMA_CFG.LINE_NOTCH_ADDR"/>
  </reg32>
  <reg32 offset="0x507c" name="RDMA_EW_LINE_NOTCH" brief="The gap between rows of the element-wise operand.">
    <bitfield name="EW_LINE_NOTCH_ADDR" low="0" high="31" rk:same="DPU_RDMA_RDMA_DATA_CUBE_HEIGHT.EW_LINE_NOTCH_ADDR"/>
  </reg32>
</domain>

<domain name="PPU" variants="RK3576">
  <reg32 offset="0x6004" name="S_POINTER">
    <bitfield name="POINTER" pos="0"/>
    <bitfield name="POINTER_PP_EN" pos="1"/>
    <bitfield name="EXECUTER_PP_EN" pos="2"/>
    <bitfield name="POINTER_PP_MODE" pos="3"/>
    <bitfield name="POINTER_PP_CLEAR" pos="4"/>
    <bitfield name="EXECUTER_PP_CLEAR" pos="5"/>
    <bitfield name="EXECUTER" pos="16"/>
  </reg32>
  <reg32 offset="0x600c" name="DATA_CUBE_IN_WIDTH">
    <bitfield name="CUBE_IN_WIDTH" low="0" high="12" add="1"/>
  </reg32>
  <reg32 offset="0x6010" name="DATA_CUBE_IN_HEIGHT">
    <bitfield name="CUBE_IN_HEIGHT" low="0" high="12" add="1"/>
  </reg32>
  <reg32 offset="0x6014" name="DATA_CUBE_IN_CHANNEL">
    <bitfield name="CUBE_IN_CHANNEL" low="0" high="12" add="1"/>
  </reg32>
  <reg32 offset="0x6018" name="DATA_CUBE_OUT_WIDTH">
    <bitfield name="CUBE_OUT_WIDTH" low="0" high="12" add="1"/>
  </reg32>
  <reg32 offset="0x601c" name="DATA_CUBE_OUT_HEIGHT">
    <bitfield name="CUBE_OUT_HEIGHT" low="0" high="12" add="1"/>
  </reg32>
  <reg32 offset="0x6020" name="DATA_CUBE_OUT_CHANNEL">
    <bitfield name="CUBE_OUT_CHANNEL" low="0" high="12" add="1"/>
  </reg32>
  <reg32 offset="0x6024" name="OPERATION_MODE_CFG">
    <bitfield name="POOLING_METHOD" low="0" high="1"/>
    <bitfield name="EXCLUDE_PADDING" pos="3" brief="A mean is over the pixels of the input alone."/>
    <bitfield name="FLYING_MODE" pos="4"/>
    <bitfield name="USE_CNT" low="5" high="7"/>
    <bitfield name="NOTCH_ADDR" low="16" high="28"/>
    <bitfield name="INDEX_EN" pos="30"/>
  </reg32>
  <reg32 offset="0x6034" name="POOLING_KERNEL_CFG">
    <bitfield name="KERNEL_WIDTH" low="0" high="3" add="1"/>
    <bitfield name="KERNEL_HEIGHT" low="8" high="11" add="1"/>
    <bitfield name="KERNEL_STRIDE_WIDTH" low="16" high="19" add="1"/>
    <bitfield name="KERNEL_STRIDE_HEIGHT" low="20" high="23" add="1"/>
  </reg32>
  <reg32 offset="0x6038" name="RECIP_KERNEL_WIDTH">
    <bitfield name="RECIP_KERNEL_WIDTH" low="0" high="16"/>
  </reg32>
  <reg32 offset="0x603c" name="RECIP_KERNEL_HEIGHT">
    <bitfield name="RECIP_KERNEL_HEIGHT" low="0" high="16"/>
  </reg32>
  <reg32 offset="0x6040" name="POOLING_PADDING_CFG">
    <bitfield name="PAD_LEFT" low="0" high="2"/>
    <bitfield name="PAD_TOP" low="4" high="6"/>
    <bitfield name="PAD_RIGHT" low="8" high="10"/>
    <bitfield name="PAD_BOTTOM" low="12" high="14"/>
  </reg32>
  <reg32 offset="0x6044" name="PADDING_VALUE_1_CFG">
    <bitfield name="PAD_VALUE_0" low="0" high="18"/>
  </reg32>
  <reg32 offset="0x6048" name="PADDING_VALUE_X2" brief="What 2 pixels of padding count for.">
    <bitfield name="PAD_VALUE_X2" low="0" high="18"
        brief="2 times PAD_VALUE_0 in an int8 mean, and otherwise the same as it."/>
  </reg32>
  <reg32 offset="0x604c" name="PADDING_VALUE_X3" brief="What 3 pixels of padding count for.">
    <bitfield name="PAD_VALUE_X3" low="0" high="18"
        brief="3 times PAD_VALUE_0 in an int8 mean, and otherwise the same as it."/>
  </reg32>
  <reg32 offset="0x6050" name="PADDING_VALUE_X4" brief="What 4 pixels of padding count for.">
    <bitfield name="PAD_VALUE_X4" low="0" high="18"
        brief="4 times PAD_VALUE_0 in an int8 mean, and otherwise the same as it."/>
  </reg32>
  <reg32 offset="0x6054" name="RESERVED_6054" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x6058" name="RESERVED_6058" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x605c" name="RESERVED_605C" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x6070" name="DST_BASE_ADDR">
    <bitfield name="DST_BASE_ADDR" low="4" high="31" type="address" shr="4"/>
  </reg32>
  <reg32 offset="0x607c" name="DST_SURF_STRIDE">
    <bitfield name="DST_SURF_STRIDE" low="4" high="31"/>
  </reg32>
  <reg32 offset="0x6084" name="DATA_FORMAT">
    <bitfield name="PROC_PRECISION" low="0" high="2"/>
    <bitfield name="DPU_FLYIN" pos="3"/>
    <bitfield name="INDEX_ADD" low="4" high="31"/>
  </reg32>
  <reg32 offset="0x60dc" name="MISC_CTRL">
    <bitfield name="BURST_LEN" low="0" high="3" add="1"/>
    <bitfield name="NONALIGN" pos="7"/>
    <bitfield name="MC_SURF_OUT" pos="8"/>
    <bitfield name="SURF_LEN" low="16" high="31"/>
  </reg32>
</domain>

<domain name="PPU_RDMA" variants="RK3576">
  <reg32 offset="0x7004" name="RDMA_S_POINTER">
    <bitfield name="POINTER" pos="0"/>
    <bitfield name="POINTER_PP_EN" pos="1"/>
    <bitfield name="EXECUTER_PP_EN" pos="2"/>
    <bitfield name="POINTER_PP_MODE" pos="3"/>
    <bitfield name="POINTER_PP_CLEAR" pos="4"/>
    <bitfield name="EXECUTER_PP_CLEAR" pos="5"/>
    <bitfield name="EXECUTER" pos="16"/>
  </reg32>
  <reg32 offset="0x700c" name="RDMA_CUBE_IN_WIDTH">
    <bitfield name="CUBE_IN_WIDTH" low="0" high="12" add="1"/>
  </reg32>
  <reg32 offset="0x7010" name="RDMA_CUBE_IN_HEIGHT">
    <bitfield name="CUBE_IN_HEIGHT" low="0" high="12" add="1"/>
  </reg32>
  <reg32 offset="0x7014" name="RDMA_CUBE_IN_CHANNEL">
    <bitfield name="CUBE_IN_CHANNEL" low="0" high="12" add="1"/>
  </reg32>
  <reg32 offset="0x701c" name="RDMA_SRC_BASE_ADDR">
    <bitfield name="SRC_BASE_ADDR" low="0" high="31" type="address"/>
  </reg32>
  <reg32 offset="0x7024" name="RDMA_SRC_LINE_STRIDE">
    <bitfield name="SRC_LINE_STRIDE" low="4" high="31"/>
  </reg32>
  <reg32 offset="0x7028" name="RDMA_SRC_SURF_STRIDE">
    <bitfield name="SRC_SURF_STRIDE" low="4" high="31"/>
  </reg32>
  <reg32 offset="0x7030" name="RDMA_DATA_FORMAT">
    <bitfield name="PROC_PRECISION" low="0" high="2" type="precision"
        brief="The type of the input. The RK3588 has only its size."/>
    <bitfield name="BURST_EN" pos="6" rk:arithmetic="no" brief="Not known. The compiler always sets it."/>
  </reg32>
</domain>

</database>
