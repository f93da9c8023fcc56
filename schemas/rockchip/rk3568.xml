<?xml version="1.0" encoding="UTF-8"?>
<!--
  The registers of the RK3566 and RK3568 NPU. No manual describes them.

  A register or field without a meaning of its own has that of the RK3588's of the same name, or of the one that rk:same
  names; its place and unit may differ. The rest come from the vendor's streams, and from board measurements published in
  iav/rk3568-npu.
  Those that start with "Guess" are inferred. tests/support/rockchip_formulas.py has the formula of each field that
  varies in a convolution. Widths are upper bounds: a field is taken to reach the next one.
-->
<database xmlns="http://nouveau.freedesktop.org/" xmlns:rk="urn:rkdiff">

<enum name="target" variants="RK3566 RK3568">
  <value name="PC" value="0x100"/>
  <value name="CNA" value="0x200"/>
  <value name="CMAC" value="0x400"/>
  <value name="CORE" value="0x800"/>
  <value name="DPU" value="0x1000"/>
  <value name="DPU_RDMA" value="0x2000"/>
  <value name="PPU" value="0x4000"/>
  <value name="PPU_RDMA" value="0x8000"/>
</enum>
<enum name="output_mode" variants="RK3566 RK3568">
  <value name="NOWHERE" value="0"/>
  <value name="PPU" value="1"/>
  <value name="MEMORY" value="4"/>
  <value name="PPU_AND_MEMORY" value="5"/>
</enum>
<enum name="element_size" variants="RK3566 RK3568">
  <value name="BITS_8" value="0"/>
  <value name="BITS_16" value="1"/>
  <value name="BITS_32" value="2"/>
</enum>

<domain name="PC" variants="RK3566 RK3568">
  <reg32 offset="0x0008" name="OPERATION_ENABLE" brief="The start word. Its value is the enable mask of the task.">
    <bitfield name="ENABLE_MASK" low="0" high="7" rk:same="PC_OPERATION_ENABLE.OP_EN"
        brief="The blocks to run. A convolution sets bit 1 too."/>
  </reg32>
  <reg32 offset="0x0010" name="BASE_ADDRESS">
    <bitfield name="PC_SOURCE_ADDR" low="4" high="31" type="address" shr="4"/>
  </reg32>
  <reg32 offset="0x0014" name="REGISTER_AMOUNTS"
      brief="Length of the next task, closing words included, in words. The RK3588 counts pairs.">
    <bitfield name="PC_DATA_AMOUNT" low="0" high="15" add="1" brief="The words of the next task."/>
  </reg32>
</domain>

<domain name="CNA" variants="RK3566 RK3568">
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
    <bitfield name="CONV_MODE" low="0" high="3"/>
    <bitfield name="IN_PRECISION" low="4" high="6" rk:was="CNA_CONV_CON1.PRECISION_0"/>
    <bitfield name="PROC_PRECISION" low="8" high="10" rk:was="CNA_CONV_CON1.PRECISION_1"/>
    <bitfield name="ARGB_IN" low="12" high="15"/>
    <bitfield name="DECONV" pos="16"/>
  </reg32>
  <reg32 offset="0x1010" name="CONV_CON2">
    <bitfield name="CMD_FIFO_SRST" pos="0"/>
    <bitfield name="CSC_DO_EN" pos="1"/>
    <bitfield name="CSC_WO_EN" pos="2"/>
    <bitfield name="FEATURE_GRAINS" low="4" high="13"/>
    <bitfield name="KERNEL_GROUP" low="16" high="23"/>
  </reg32>
  <reg32 offset="0x1014" name="CONV_CON3">
    <bitfield name="CONV_X_STRIDE" low="0" high="2"/>
    <bitfield name="CONV_Y_STRIDE" low="3" high="5"/>
    <bitfield name="DECONV_X_STRIDE" low="8" high="10" add="1"/>
    <bitfield name="DECONV_Y_STRIDE" low="11" high="13" add="1"/>
    <bitfield name="ATROUS_X_DILATION" low="16" high="20" add="1"/>
    <bitfield name="ATROUS_Y_DILATION" low="21" high="25" add="1"/>
    <bitfield name="NN_MODE" low="28" high="30"/>
  </reg32>
  <reg32 offset="0x1018" name="CONV_CON4" brief="The size of an input of packed RGB pixels.">
    <bitfield name="RGB_BYTELENGTH" low="0" high="31" rk:arithmetic="no"
        brief="Nine times the pixels that are read, and 0 for any other input."/>
  </reg32>
  <reg32 offset="0x1020" name="DATA_SIZE0">
    <bitfield name="DATAIN_HEIGHT" low="0" high="15"/>
    <bitfield name="DATAIN_WIDTH" low="16" high="31"/>
  </reg32>
  <reg32 offset="0x1024" name="DATA_SIZE1">
    <bitfield name="DATAIN_CHANNEL" low="0" high="15" brief="Input channels, rounded up to whole 8-byte atoms."/>
    <bitfield name="DATAIN_CHANNEL_REAL" low="16" high="31" add="1" brief="Input channels, as in the model."/>
  </reg32>
  <reg32 offset="0x1028" name="DATA_SIZE2">
    <bitfield name="DATAOUT_WIDTH" low="0" high="15"/>
  </reg32>
  <reg32 offset="0x102c" name="DATA_SIZE3">
    <bitfield name="DATAOUT_ATOMICS" low="0" high="21"/>
  </reg32>
  <reg32 offset="0x1030" name="WEIGHT_SIZE0">
    <bitfield name="WEIGHT_BYTES" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x1034" name="WEIGHT_SIZE1">
    <bitfield name="WEIGHT_BYTES_PER_KERNEL" low="0" high="18"/>
  </reg32>
  <reg32 offset="0x1038" name="WEIGHT_SIZE2">
    <bitfield name="WEIGHT_KERNELS" low="0" high="15"/>
    <bitfield name="WEIGHT_HEIGHT" low="16" high="23"/>
    <bitfield name="WEIGHT_WIDTH" low="24" high="31"/>
  </reg32>
  <reg32 offset="0x1040" name="CBUF_CON0"
      brief="Shares out the convolution buffer: 8 banks of 32 KiB, where the RK3588 has 12.">
    <bitfield name="DATA_BANK" low="0" high="3"/>
    <bitfield name="WEIGHT_BANK" low="4" high="7"/>
    <bitfield name="FC_DATA_BANK" low="8" high="10"/>
    <bitfield name="DATA_REUSE" pos="12"/>
    <bitfield name="WEIGHT_REUSE" pos="13"/>
  </reg32>
  <reg32 offset="0x1044" name="CBUF_CON1">
    <bitfield name="DATA_ENTRIES" low="0" high="15" brief="The entries of 32 bytes that a row of the input takes."/>
    <bitfield name="DATA_WIDTH" low="16" high="31" rk:arithmetic="no" brief="The columns of a row in the CBUF."/>
  </reg32>
  <reg32 offset="0x104c" name="CVT_CON0" rk:runtime="yes">
    <bitfield name="CVT_EN" pos="0" rk:runtime="yes"
        brief="The input goes through the converter. The RK3588 has a bypass bit here."/>
    <bitfield name="CVT_TYPE" pos="1" rk:runtime="yes"/>
    <bitfield name="ROUND_TYPE" pos="2" rk:runtime="yes"/>
    <bitfield name="DATA_SIGN" pos="3" rk:runtime="yes"/>
    <bitfield name="CVT_TRUNCATE_0" low="4" high="9" rk:runtime="yes"/>
    <bitfield name="CVT_TRUNCATE_1" low="10" high="15" rk:runtime="yes"/>
    <bitfield name="CVT_TRUNCATE_2" low="16" high="21" rk:runtime="yes"/>
    <bitfield name="CVT_TRUNCATE_3" low="22" high="27" rk:runtime="yes"/>
  </reg32>
  <reg32 offset="0x1050" name="CVT_CON1">
    <bitfield name="CVT_OFFSET0" low="0" high="15" type="int"/>
    <bitfield name="CVT_SCALE0" low="16" high="31"/>
  </reg32>
  <reg32 offset="0x1054" name="CVT_CON2">
    <bitfield name="CVT_OFFSET1" low="0" high="15" type="int"/>
    <bitfield name="CVT_SCALE1" low="16" high="31"/>
  </reg32>
  <reg32 offset="0x1058" name="CVT_CON3">
    <bitfield name="CVT_OFFSET2" low="0" high="15" type="int"/>
    <bitfield name="CVT_SCALE2" low="16" high="31"/>
  </reg32>
  <reg32 offset="0x105c" name="CVT_CON4">
    <bitfield name="CVT_OFFSET3" low="0" high="15" type="int"/>
    <bitfield name="CVT_SCALE3" low="16" high="31"/>
  </reg32>
  <reg32 offset="0x1060" name="FC_CON0">
    <bitfield name="FC_SKIP_EN" pos="0"/>
    <bitfield name="FC_SKIP_DATA" low="16" high="31"/>
  </reg32>
  <reg32 offset="0x1064" name="FC_CON1">
    <bitfield name="DATA_OFFSET" low="0" high="16"/>
  </reg32>
  <reg32 offset="0x1068" name="PAD_CON0"
      brief="Padding. That below and to the right follows from the size of the output.">
    <bitfield name="PAD_TOP" low="0" high="3"/>
    <bitfield name="PAD_LEFT" low="4" high="7"/>
    <bitfield name="PAD_VALUE" low="16" high="31" type="int" rk:same="CNA_PAD_CON1.PAD_VALUE"/>
  </reg32>
  <reg32 offset="0x1070" name="FEATURE_DATA_ADDR">
    <bitfield name="FEATURE_BASE_ADDR" low="0" high="31" type="address"/>
  </reg32>
  <reg32 offset="0x1074" name="FC_CON2">
    <bitfield name="WEIGHT_OFFSET" low="0" high="16"/>
  </reg32>
  <reg32 offset="0x1078" name="DMA_CON0">
    <bitfield name="DATA_BURST_LEN" low="0" high="3" add="1"/>
    <bitfield name="FETCH_PIXEL_LEN" low="8" high="15" rk:usual="28" rk:arithmetic="no"
        brief="Guess: the pixels that are fetched at a time. The compiler always writes 28."/>
    <bitfield name="WEIGHT_BURST_LEN" low="16" high="19" add="1"/>
    <bitfield name="FETCH_EN" pos="20" rk:usual="1"
        brief="Not known. The compiler always sets it, and without it a board gives a constant."/>
  </reg32>
  <reg32 offset="0x107c" name="DMA_CON1">
    <bitfield name="LINE_STRIDE" low="0" high="27"
        brief="Atoms from one input row to the next. The RK3588 holds four times as much."/>
  </reg32>
  <reg32 offset="0x1080" name="DMA_CON2">
    <bitfield name="SURF_STRIDE" low="0" high="27"
        brief="Atoms from one input plane to the next. The RK3588 takes four rows off this."/>
  </reg32>
  <reg32 offset="0x1084" name="FC_DATA_SIZE0">
    <bitfield name="DMA_HEIGHT" low="0" high="15"/>
    <bitfield name="DMA_WIDTH" low="16" high="31"/>
  </reg32>
  <reg32 offset="0x1088" name="FC_DATA_SIZE1">
    <bitfield name="DMA_CHANNEL" low="0" high="15"/>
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
  <reg32 offset="0x1114" name="RESERVED_1114" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x1118" name="RESERVED_1118" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x111c" name="RESERVED_111C" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x1120" name="RESERVED_1120" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x1124" name="RESERVED_1124" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x1128" name="RESERVED_1128" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x112c" name="RESERVED_112C" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x1130" name="RESERVED_1130" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x1134" name="RESERVED_1134" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x1138" name="RESERVED_1138" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x113c" name="RESERVED_113C" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x1140" name="RESERVED_1140" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x1144" name="RESERVED_1144" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x1148" name="RESERVED_1148" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x114c" name="RESERVED_114C" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x1210" name="RESERVED_1210" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x1214" name="RESERVED_1214" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x1218" name="RESERVED_1218" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x121c" name="RESERVED_121C" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x1220" name="RESERVED_1220" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x1224" name="RESERVED_1224" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x1228" name="RESERVED_1228" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x122c" name="RESERVED_122C" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
  <reg32 offset="0x1230" name="RESERVED_1230" brief="The vendor's compiler always writes 0.">
    <bitfield name="VALUE" low="0" high="31" brief="Always 0."/>
  </reg32>
</domain>

<domain name="CMAC" variants="RK3566 RK3568">
  <reg32 offset="0x2004" name="S_POINTER"
      brief="Chooses the register group of the multiplier array, as CNA_S_POINTER does the CNA's.">
    <bitfield name="POINTER" pos="0" rk:same="CNA_S_POINTER.POINTER"/>
    <bitfield name="POINTER_PP_EN" pos="1" rk:same="CNA_S_POINTER.POINTER_PP_EN"/>
    <bitfield name="EXECUTER_PP_EN" pos="2" rk:same="CNA_S_POINTER.EXECUTER_PP_EN"/>
    <bitfield name="POINTER_PP_MODE" pos="3" rk:same="CNA_S_POINTER.POINTER_PP_MODE"/>
    <bitfield name="POINTER_PP_CLEAR" pos="4" rk:same="CNA_S_POINTER.POINTER_PP_CLEAR"/>
    <bitfield name="EXECUTER_PP_CLEAR" pos="5" rk:same="CNA_S_POINTER.EXECUTER_PP_CLEAR"/>
  </reg32>
  <reg32 offset="0x200c" name="MISC_CFG"
      brief="The mode of the multiplier array, which on this chip is a block of its own.">
    <bitfield name="CONV_MODE" low="0" high="1" brief="1 for a direct convolution, and 3 for a depthwise one."/>
    <bitfield name="PROC_PRECISION" low="12" high="14" rk:same="CORE_MISC_CFG.PROC_PRECISION"/>
  </reg32>
</domain>

<domain name="CORE" variants="RK3566 RK3568">
  <reg32 offset="0x3004" name="S_POINTER">
    <bitfield name="POINTER" pos="0"/>
    <bitfield name="POINTER_PP_EN" pos="1"/>
    <bitfield name="EXECUTER_PP_EN" pos="2"/>
    <bitfield name="POINTER_PP_MODE" pos="3"/>
    <bitfield name="POINTER_PP_CLEAR" pos="4"/>
    <bitfield name="EXECUTER_PP_CLEAR" pos="5"/>
    <bitfield name="EXECUTER" pos="16"/>
  </reg32>
  <reg32 offset="0x300c" name="MISC_CFG">
    <bitfield name="DW_EN" pos="1"/>
    <bitfield name="PROC_PRECISION" low="12" high="14" rk:was="CORE_MISC_CFG.PRECISION"
        brief="The type of the products. The compiler writes FLOAT16 for BFLOAT16 too."/>
  </reg32>
  <reg32 offset="0x3010" name="DATAOUT_SIZE_0">
    <bitfield name="DATAOUT_WIDTH" low="0" high="15" add="1"/>
    <bitfield name="DATAOUT_HEIGHT" low="16" high="31" add="1"/>
  </reg32>
  <reg32 offset="0x3014" name="DATAOUT_SIZE_1">
    <bitfield name="DATAOUT_CHANNEL" low="0" high="15" add="1"
        brief="Output channels, rounded up to 16 bytes, or 32 for a depthwise convolution."/>
  </reg32>
  <reg32 offset="0x302c" name="CLIP_TRUNCATE">
    <bitfield name="CLIP_TRUNCATE" low="0" high="4"/>
    <bitfield name="ROUND_TYPE" pos="6"/>
  </reg32>
</domain>

<domain name="DPU" variants="RK3566 RK3568">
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
    <bitfield name="OUTPUT_MODE" low="1" high="3" type="output_mode"/>
    <bitfield name="CONV_MODE" low="4" high="5"/>
    <bitfield name="BURST_LEN" low="6" high="8" rk:usual="4" brief="Guess: the length of a burst. The compiler always writes 4."/>
    <bitfield name="SURF_LEN" low="9" high="24"/>
    <bitfield name="NONALIGN" pos="25"/>
    <bitfield name="RGP_TYPE" low="26" high="29"/>
    <bitfield name="TP_EN" pos="30"/>
  </reg32>
  <reg32 offset="0x4010" name="DATA_FORMAT">
    <bitfield name="PROC_PRECISION" low="0" high="2" rk:was="DPU_DATA_FORMAT.PRECISION_0"/>
    <bitfield name="MC_SURF_OUT" pos="3"/>
    <bitfield name="BS_MUL_SHIFT_VALUE_NEG" low="4" high="9"/>
    <bitfield name="BN_MUL_SHIFT_VALUE_NEG" low="10" high="15"/>
    <bitfield name="EW_TRUNCATE_NEG" low="16" high="25"/>
    <bitfield name="IN_PRECISION" low="26" high="28" rk:was="DPU_DATA_FORMAT.PRECISION_1"/>
    <bitfield name="OUT_PRECISION" low="29" high="31" rk:was="DPU_DATA_FORMAT.PRECISION_2"/>
  </reg32>
  <reg32 offset="0x4014" name="OFFSET_PEND">
    <bitfield name="OFFSET_PEND" low="0" high="15"/>
  </reg32>
  <reg32 offset="0x4020" name="DST_BASE_ADDR">
    <bitfield name="DST_BASE_ADDR" low="0" high="31" type="address"/>
  </reg32>
  <reg32 offset="0x4024" name="DST_SURF_STRIDE">
    <bitfield name="DST_SURF_STRIDE" low="3" high="31" brief="Atoms of 8 bytes from one output plane to the next."/>
  </reg32>
  <reg32 offset="0x4030" name="DATA_CUBE_WIDTH">
    <bitfield name="WIDTH" low="0" high="15" add="1"/>
  </reg32>
  <reg32 offset="0x4034" name="DATA_CUBE_HEIGHT">
    <bitfield name="HEIGHT" low="0" high="15" add="1"/>
  </reg32>
  <reg32 offset="0x4038" name="DATA_CUBE_NOTCH_ADDR">
    <bitfield name="NOTCH_ADDR_0" low="0" high="12"/>
    <bitfield name="NOTCH_ADDR_1" low="16" high="28"/>
  </reg32>
  <reg32 offset="0x403c" name="DATA_CUBE_CHANNEL">
    <bitfield name="CHANNEL" low="0" high="15" add="1"/>
    <bitfield name="ORIG_CHANNEL" low="16" high="31" add="1"/>
  </reg32>
  <reg32 offset="0x4040" name="BS_CFG" rk:reset="0x53">
    <bitfield name="BS_BYPASS" pos="0"/>
    <bitfield name="BS_ALU_BYPASS" pos="1"/>
    <bitfield name="BS_ALU_ALGO" low="2" high="3"/>
    <bitfield name="BS_MUL_BYPASS" pos="4"/>
    <bitfield name="BS_MUL_PRELU" pos="5"/>
    <bitfield name="BS_RELU_BYPASS" pos="6"/>
    <bitfield name="BS_RELUX_EN" pos="7"/>
    <bitfield name="BS_ALU_SRC" pos="8"/>
  </reg32>
  <reg32 offset="0x4044" name="BS_ALU_CFG">
    <bitfield name="BS_ALU_OPERAND" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x4048" name="BS_MUL_CFG">
    <bitfield name="BS_MUL_SRC" pos="0"/>
    <bitfield name="BS_TRUNCATE_SRC" pos="1"/>
    <bitfield name="BS_MUL_SHIFT_VALUE" low="8" high="13"/>
    <bitfield name="BS_MUL_OPERAND" low="16" high="31"/>
  </reg32>
  <reg32 offset="0x404c" name="BS_RELUX_CMP_VALUE">
    <bitfield name="BS_RELUX_CMP_DAT" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x4050" name="BS_OW_CFG">
    <bitfield name="OW_SRC" pos="0"/>
    <bitfield name="OD_BYPASS" pos="1"/>
    <bitfield name="SIZE_E_0" low="2" high="4" add="1"/>
    <bitfield name="SIZE_E_1" low="5" high="7" add="1"/>
    <bitfield name="SIZE_E_2" low="8" high="10" add="1"/>
  </reg32>
  <reg32 offset="0x4054" name="BS_OW_OP">
    <bitfield name="OW_OP" low="0" high="15" type="int"/>
  </reg32>
  <reg32 offset="0x4060" name="BN_CFG" rk:reset="0x53">
    <bitfield name="BN_BYPASS" pos="0"/>
    <bitfield name="BN_ALU_BYPASS" pos="1"/>
    <bitfield name="BN_ALU_ALGO" low="2" high="3"/>
    <bitfield name="BN_MUL_BYPASS" pos="4"/>
    <bitfield name="BN_MUL_PRELU" pos="5"/>
    <bitfield name="BN_RELU_BYPASS" pos="6"/>
    <bitfield name="BN_RELUX_EN" pos="7"/>
    <bitfield name="BN_ALU_SRC" pos="8"/>
  </reg32>
  <reg32 offset="0x4064" name="BN_ALU_CFG">
    <bitfield name="BN_ALU_OPERAND" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x4068" name="BN_MUL_CFG">
    <bitfield name="BN_MUL_SRC" pos="0"/>
    <bitfield name="BN_TRUNCATE_SRC" pos="1"/>
    <bitfield name="BN_MUL_SHIFT_VALUE" low="8" high="13"/>
    <bitfield name="BN_MUL_OPERAND" low="16" high="31"/>
  </reg32>
  <reg32 offset="0x406c" name="BN_RELUX_CMP_VALUE">
    <bitfield name="BN_RELUX_CMP_DAT" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x4070" name="EW_CFG">
    <bitfield name="EW_BYPASS" pos="0"/>
    <bitfield name="EW_OP_BYPASS" pos="1"/>
    <bitfield name="EW_OP_TYPE" pos="2"/>
    <bitfield name="EW_ALU_ALGO" low="3" high="4"/>
    <bitfield name="EW_MUL_PRELU" pos="5"/>
    <bitfield name="EW_OP_SRC" pos="6"/>
    <bitfield name="EW_LUT_BYPASS" pos="7"/>
    <bitfield name="EW_OP_CVT_BYPASS" pos="8"/>
    <bitfield name="EW_RELU_BYPASS" pos="9"/>
    <bitfield name="EW_RELUX_EN" pos="10"/>
    <bitfield name="EW_DATA_MODE" low="28" high="29"/>
    <bitfield name="EW_CVT_ROUND" pos="30"/>
    <bitfield name="EW_CVT_TYPE" pos="31"/>
  </reg32>
  <reg32 offset="0x4074" name="EW_CVT_OFFSET_VALUE">
    <bitfield name="EW_OP_CVT_OFFSET" low="0" high="31" type="int"/>
  </reg32>
  <reg32 offset="0x4078" name="EW_CVT_SCALE_VALUE">
    <bitfield name="EW_OP_CVT_SCALE" low="0" high="15"/>
    <bitfield name="EW_OP_CVT_SHIFT" low="16" high="21"/>
    <bitfield name="EW_TRUNCATE" low="22" high="31"/>
  </reg32>
  <reg32 offset="0x407c" name="EW_RELUX_CMP_VALUE">
    <bitfield name="EW_RELUX_CMP_DAT" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x4080" name="OUT_CVT_OFFSET">
    <bitfield name="OUT_CVT_OFFSET" low="0" high="31" type="int"/>
  </reg32>
  <reg32 offset="0x4084" name="OUT_CVT_SCALE" rk:reset="0x1">
    <bitfield name="OUT_CVT_SCALE" low="0" high="15"/>
  </reg32>
  <reg32 offset="0x4088" name="OUT_CVT_SHIFT">
    <bitfield name="OUT_CVT_SHIFT" low="0" high="11"/>
    <bitfield name="CVT_ROUND" pos="30"/>
    <bitfield name="CVT_TYPE" pos="31"/>
  </reg32>
  <reg32 offset="0x4090" name="EW_OP_VALUE_0">
    <bitfield name="EW_OPERAND_0" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x4094" name="EW_OP_VALUE_1">
    <bitfield name="EW_OPERAND_1" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x4098" name="EW_OP_VALUE_2">
    <bitfield name="EW_OPERAND_2" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x409c" name="EW_OP_VALUE_3">
    <bitfield name="EW_OPERAND_3" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x40a0" name="EW_OP_VALUE_4">
    <bitfield name="EW_OPERAND_4" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x40a4" name="EW_OP_VALUE_5">
    <bitfield name="EW_OPERAND_5" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x40a8" name="EW_OP_VALUE_6">
    <bitfield name="EW_OPERAND_6" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x40ac" name="EW_OP_VALUE_7">
    <bitfield name="EW_OPERAND_7" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x40c0" name="SURFACE_ADD">
    <bitfield name="SURF_ADD" low="3" high="31"/>
  </reg32>
  <reg32 offset="0x40c4" name="RESERVED_40C4">
    <bitfield name="VALUE" low="0" high="31"/>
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
    <bitfield name="LUT_ROAD_SEL" pos="0"/>
    <bitfield name="LUT_EXPAND_EN" pos="1"/>
    <bitfield name="LUT_LO_LE_MUX" low="2" high="3"/>
    <bitfield name="LUT_UFLOW_PRIORITY" pos="4"/>
    <bitfield name="LUT_OFLOW_PRIORITY" pos="5"/>
    <bitfield name="LUT_HYBRID_PRIORITY" pos="6"/>
    <bitfield name="LUT_CAL_SEL" pos="7"/>
  </reg32>
  <reg32 offset="0x410c" name="LUT_INFO">
    <bitfield name="LUT_LE_INDEX_SELECT" low="8" high="15"/>
    <bitfield name="LUT_LO_INDEX_SELECT" low="16" high="23"/>
  </reg32>
  <reg32 offset="0x4110" name="LUT_LE_START">
    <bitfield name="LUT_LE_START" low="0" high="31" type="int"/>
  </reg32>
  <reg32 offset="0x4114" name="LUT_LE_END">
    <bitfield name="LUT_LE_END" low="0" high="31" type="int"/>
  </reg32>
  <reg32 offset="0x4118" name="LUT_LO_START">
    <bitfield name="LUT_LO_START" low="0" high="31" type="int"/>
  </reg32>
  <reg32 offset="0x411c" name="LUT_LO_END">
    <bitfield name="LUT_LO_END" low="0" high="31" type="int"/>
  </reg32>
  <reg32 offset="0x4120" name="LUT_LE_SLOPE_SCALE">
    <bitfield name="LUT_LE_SLOPE_UFLOW_SCALE" low="0" high="15"/>
    <bitfield name="LUT_LE_SLOPE_OFLOW_SCALE" low="16" high="31"/>
  </reg32>
  <reg32 offset="0x4124" name="LUT_LE_SLOPE_SHIFT">
    <bitfield name="LUT_LE_SLOPE_UFLOW_SHIFT" low="0" high="4"/>
    <bitfield name="LUT_LE_SLOPE_OFLOW_SHIFT" low="5" high="9"/>
  </reg32>
  <reg32 offset="0x4128" name="LUT_LO_SLOPE_SCALE">
    <bitfield name="LUT_LO_SLOPE_UFLOW_SCALE" low="0" high="15"/>
    <bitfield name="LUT_LO_SLOPE_OFLOW_SCALE" low="16" high="31"/>
  </reg32>
  <reg32 offset="0x412c" name="LUT_LO_SLOPE_SHIFT">
    <bitfield name="LUT_LO_SLOPE_UFLOW_SHIFT" low="0" high="4"/>
    <bitfield name="LUT_LO_SLOPE_OFLOW_SHIFT" low="5" high="9"/>
  </reg32>
</domain>

<domain name="DPU_RDMA" variants="RK3566 RK3568">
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
    <bitfield name="BRDMA_DISABLE" pos="0" brief="The first stage reads no table."/>
    <bitfield name="BRDMA_DATA_USE" low="1" high="4"/>
  </reg32>
  <reg32 offset="0x5020" name="RDMA_BS_BASE_ADDR">
    <bitfield name="BS_BASE_ADDR" low="0" high="31" type="address"/>
  </reg32>
  <reg32 offset="0x5024" name="RDMA_BS_LENGTH" brief="The size of the first stage's table.">
    <bitfield name="BS_ATOMS" low="0" high="31" add="1" brief="The atoms that are read."/>
  </reg32>
  <reg32 offset="0x5028" name="RDMA_NRDMA_CFG">
    <bitfield name="NRDMA_DISABLE" pos="0" brief="The second stage reads no table."/>
    <bitfield name="NRDMA_DATA_USE" low="1" high="4"/>
  </reg32>
  <reg32 offset="0x502c" name="RDMA_BN_BASE_ADDR">
    <bitfield name="BN_BASE_ADDR" low="0" high="31" type="address"/>
  </reg32>
  <reg32 offset="0x5030" name="RDMA_BN_LENGTH" brief="The size of the second stage's table.">
    <bitfield name="BN_ATOMS" low="0" high="31" add="1" brief="The atoms that are read."/>
  </reg32>
  <reg32 offset="0x5034" name="RDMA_ERDMA_CFG">
    <bitfield name="ERDMA_DISABLE" pos="0"/>
    <bitfield name="ERDMA_DATA_SIZE" low="2" high="3" type="element_size"/>
    <bitfield name="ERDMA_DATA_MODE" low="30" high="31"/>
  </reg32>
  <reg32 offset="0x5038" name="RDMA_EW_BASE_ADDR">
    <bitfield name="EW_BASE_ADDR" low="0" high="31" type="address"/>
  </reg32>
  <reg32 offset="0x503c" name="RDMA_EW_SURF_LEN" brief="How much of each plane of the element-wise operand is read.">
    <bitfield name="EW_SURF_LEN" low="3" high="31" add="1" rk:arithmetic="no" brief="Atoms."/>
  </reg32>
  <reg32 offset="0x5040" name="RDMA_EW_SURF_STRIDE">
    <bitfield name="EW_SURF_STRIDE" low="3" high="31"
        brief="Atoms from one plane of the element-wise operand to the next."/>
  </reg32>
  <reg32 offset="0x5044" name="RDMA_FEATURE_MODE_CFG">
    <bitfield name="FLYING_MODE" pos="0"/>
    <bitfield name="CONV_MODE" low="1" high="2"/>
    <bitfield name="PROC_PRECISION" low="5" high="7"/>
    <bitfield name="COMB_USE" low="8" high="10"/>
    <bitfield name="BURST_LEN" low="12" high="14" rk:usual="4" brief="Guess: the length of a burst. The compiler always writes 4."/>
    <bitfield name="IN_PRECISION" low="15" high="17"/>
  </reg32>
  <reg32 offset="0x5048" name="RDMA_SRC_DMA_CFG">
    <bitfield name="KERNEL_WIDTH" low="0" high="2" add="1"/>
    <bitfield name="KERNEL_HEIGHT" low="3" high="5" add="1"/>
    <bitfield name="KERNEL_STRIDE_WIDTH" low="6" high="8" add="1"/>
    <bitfield name="KERNEL_STRIDE_HEIGHT" low="9" high="11" add="1"/>
    <bitfield name="UNPOOLING_EN" pos="12"/>
    <bitfield name="POOLING_METHOD" pos="13"/>
    <bitfield name="LINE_NOTCH_ADDR" low="19" high="31" brief="Atoms to skip after each row of either operand."/>
  </reg32>
  <reg32 offset="0x504c" name="RDMA_SURF_NOTCH">
    <bitfield name="SURF_NOTCH_ADDR" low="3" high="31" type="int"/>
  </reg32>
  <reg32 offset="0x5064" name="RDMA_PAD_CFG">
    <bitfield name="PAD_LEFT" low="0" high="2"/>
    <bitfield name="PAD_TOP" low="4" high="6"/>
    <bitfield name="PAD_VALUE" low="16" high="31"/>
  </reg32>
  <reg32 offset="0x5068" name="RDMA_WEIGHT">
    <bitfield name="M_WEIGHT" low="0" high="7"/>
    <bitfield name="B_WEIGHT" low="8" high="15"/>
    <bitfield name="N_WEIGHT" low="16" high="23"/>
    <bitfield name="E_WEIGHT" low="24" high="31"/>
  </reg32>
</domain>

<domain name="PPU" variants="RK3566 RK3568">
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
  <reg32 offset="0x6070" name="DST_BASE_ADDR">
    <bitfield name="DST_BASE_ADDR" low="3" high="31" type="address" shr="3"/>
  </reg32>
  <reg32 offset="0x607c" name="DST_SURF_STRIDE">
    <bitfield name="DST_SURF_STRIDE" low="3" high="31"/>
  </reg32>
  <reg32 offset="0x6084" name="DATA_FORMAT">
    <bitfield name="PROC_PRECISION" low="0" high="1"/>
    <bitfield name="DPU_FLYIN" pos="2"/>
    <bitfield name="INDEX_ADD" low="3" high="31"/>
  </reg32>
  <reg32 offset="0x60dc" name="MISC_CTRL">
    <bitfield name="BURST_LEN" low="0" high="3" add="1"/>
    <bitfield name="NONALIGN" pos="7"/>
    <bitfield name="MC_SURF_OUT" pos="8"/>
    <bitfield name="SURF_LEN" low="16" high="31"/>
  </reg32>
</domain>

<domain name="PPU_RDMA" variants="RK3566 RK3568">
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
  <reg32 offset="0x7018" name="RDMA_FLYING_MODE" brief="Where the PPU's input comes from.">
    <bitfield name="FLYING_MODE" pos="0" rk:same="PPU_OPERATION_MODE_CFG.FLYING_MODE"/>
  </reg32>
  <reg32 offset="0x701c" name="RDMA_SRC_BASE_ADDR">
    <bitfield name="SRC_BASE_ADDR" low="0" high="31" type="address"/>
  </reg32>
  <reg32 offset="0x7024" name="RDMA_SRC_LINE_STRIDE">
    <bitfield name="SRC_LINE_STRIDE" low="3" high="31"/>
  </reg32>
  <reg32 offset="0x7028" name="RDMA_SRC_SURF_STRIDE">
    <bitfield name="SRC_SURF_STRIDE" low="3" high="31"/>
  </reg32>
  <reg32 offset="0x7030" name="RDMA_DATA_FORMAT">
    <bitfield name="PROC_PRECISION" low="0" high="2" type="precision"
        brief="The type of the input. The RK3588 has only its size."/>
  </reg32>
</domain>

</database>
