<?xml version="1.0" encoding="UTF-8"?>
<!--
  The registers of the RK3562 NPU, as far as sweeps with the vendor's compiler establish them.

  Each field follows a formula of the convolution's shape, which tests/support/rockchip_formulas.py states and a test
  checks. A field has its RK3588 name only where it has that meaning; its place and unit may differ. Widths are upper
  bounds: a field is taken to reach the next one. Everything else is left out, and so is shown raw.
-->
<database xmlns="http://nouveau.freedesktop.org/" xmlns:rk="urn:rkdiff">

<enum name="conv_mode" variants="RK3562">
  <value name="DIRECT" value="0"/>
  <value name="DEPTHWISE" value="1"/>
</enum>

<domain name="CNA" variants="RK3562">
  <reg32 offset="0x100c" name="CONV_CON1" brief="The kind of convolution.">
    <bitfield name="CONV_MODE" pos="0" type="conv_mode" rk:was="CNA_CONV_CON1.DEPTHWISE"/>
    <bitfield name="IN_PRECISION" low="4" high="6" rk:was="CNA_CONV_CON1.PRECISION_0"/>
    <bitfield name="PROC_PRECISION" low="7" high="9" rk:was="CNA_CONV_CON1.PRECISION_1"/>
    <bitfield name="WEIGHT_PRECISION" low="20" high="22" rk:was="CNA_CONV_CON1.PRECISION_2" type="cna_precision"
        brief="Guess: the type of the weights. The compiler gives it the input's."/>
  </reg32>
  <reg32 offset="0x1014" name="CONV_CON3" brief="Stride and dilation.">
    <bitfield name="CONV_X_STRIDE" low="0" high="2" brief="Columns from one window to the next."/>
    <bitfield name="CONV_Y_STRIDE" low="3" high="5" brief="Rows from one window to the next."/>
    <bitfield name="ATROUS_X_DILATION" low="16" high="20" add="1" brief="Columns from one weight to the next."/>
    <bitfield name="ATROUS_Y_DILATION" low="21" high="25" add="1" brief="Rows from one weight to the next."/>
  </reg32>
  <reg32 offset="0x101c" name="WEIGHT_SIZE0" brief="Bytes of all kernels.">
    <bitfield name="WEIGHT_BYTES" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x1020" name="WEIGHT_SIZE1" brief="Bytes of one kernel, with its padding channels.">
    <bitfield name="WEIGHT_BYTES_PER_KERNEL" low="0" high="18"/>
  </reg32>
  <reg32 offset="0x1024" name="WEIGHT_SIZE2" brief="The kernels.">
    <bitfield name="WEIGHT_KERNELS" low="0" high="15" brief="How many; 1 for a depthwise convolution."/>
    <bitfield name="WEIGHT_HEIGHT" low="16" high="23" brief="Rows."/>
    <bitfield name="WEIGHT_WIDTH" low="24" high="31" brief="Columns."/>
  </reg32>
  <reg32 offset="0x1028" name="DATA_SIZE1" brief="Input channels, as in the model.">
    <bitfield name="DATAIN_CHANNEL_REAL" low="0" high="15"/>
  </reg32>
  <reg32 offset="0x102c" name="DATA_SIZE0" brief="The part of the input that the task reads.">
    <bitfield name="DATAIN_HEIGHT" low="0" high="15" brief="Rows; those that no window reaches are left out."/>
    <bitfield name="DATAIN_WIDTH" low="16" high="31" brief="Columns."/>
  </reg32>
  <reg32 offset="0x1030" name="DATA_SIZE2" brief="Columns of the output.">
    <bitfield name="DATAOUT_WIDTH" low="0" high="15"/>
  </reg32>
  <reg32 offset="0x1034" name="DATA_SIZE3" brief="Pixels of the output.">
    <bitfield name="DATAOUT_ATOMICS" low="0" high="21"/>
  </reg32>
  <reg32 offset="0x1044" name="CBUF_CON1" brief="A row of the input in the convolution buffer.">
    <bitfield name="DATA_ENTRIES" low="0" high="15" rk:arithmetic="no" brief="Entries of four atoms that it takes."/>
    <bitfield name="DATA_WIDTH" low="16" high="31" brief="Its columns."/>
  </reg32>
  <reg32 offset="0x1078" name="FC_DATA_SIZE0" brief="The part of the input that is fetched.">
    <bitfield name="DMA_HEIGHT" low="0" high="15" brief="Rows."/>
    <bitfield name="DMA_WIDTH" low="16" high="31" brief="Columns."/>
  </reg32>
  <reg32 offset="0x107c" name="FC_DATA_SIZE1" brief="Input channels that are fetched.">
    <bitfield name="DMA_CHANNEL" low="0" high="15"/>
  </reg32>
  <reg32 offset="0x1080" name="PAD_CON0" brief="Padding that some window reaches.">
    <bitfield name="PAD_TOP" low="0" high="7" brief="Rows above."/>
    <bitfield name="PAD_LEFT" low="8" high="15" brief="Columns to the left."/>
    <bitfield name="PAD_BOTTOM" low="16" high="23" brief="Rows below."/>
    <bitfield name="PAD_RIGHT" low="24" high="31" brief="Columns to the right."/>
  </reg32>
  <reg32 offset="0x1084" name="PAD_CON1" brief="What int8 padding holds: the input's zero point.">
    <bitfield name="PAD_VALUE" low="0" high="31" type="int"/>
  </reg32>
  <reg32 offset="0x1088" name="FEATURE_DATA_ADDR" rk:role="input" brief="Start of the input.">
    <bitfield name="FEATURE_BASE_ADDR" low="0" high="31" type="address"/>
  </reg32>
  <reg32 offset="0x1090" name="DMA_CON1" brief="Four times the atoms from one input row to the next.">
    <bitfield name="LINE_STRIDE" low="0" high="27"/>
  </reg32>
  <reg32 offset="0x1094" name="DMA_CON2" brief="Atoms from one input plane to the next. The RK3588 takes four rows off this.">
    <bitfield name="SURF_STRIDE" low="0" high="27"/>
  </reg32>
  <reg32 offset="0x1110" name="DCOMP_ADDR0" rk:role="weights" brief="Start of the weights.">
    <bitfield name="DECOMPRESS_ADDR0" low="0" high="31" type="address"/>
  </reg32>
</domain>

<domain name="CORE" variants="RK3562">
  <reg32 offset="0x3018" name="MISC_CFG" brief="The kind of convolution.">
    <bitfield name="DW_EN" pos="1" brief="Set for a depthwise convolution."/>
    <bitfield name="PROC_PRECISION" low="8" high="10" rk:was="CORE_MISC_CFG.PRECISION"/>
  </reg32>
  <reg32 offset="0x301c" name="DATAOUT_SIZE_0" brief="Size of the output.">
    <bitfield name="DATAOUT_WIDTH" low="0" high="15" add="1" brief="Columns."/>
    <bitfield name="DATAOUT_HEIGHT" low="16" high="31" add="1" brief="Rows."/>
  </reg32>
  <reg32 offset="0x3020" name="DATAOUT_SIZE_1" brief="Output channels, rounded up to 16 bytes, or 32 for a depthwise convolution.">
    <bitfield name="DATAOUT_CHANNEL" low="0" high="15" add="1"/>
  </reg32>
</domain>

<domain name="DPU" variants="RK3562">
  <reg32 offset="0x400c" name="FEATURE_MODE_CFG" brief="The kind of convolution.">
    <bitfield name="CONV_MODE" pos="3" type="conv_mode" rk:was="DPU_FEATURE_MODE_CFG.DEPTHWISE"/>
  </reg32>
  <reg32 offset="0x4010" name="DATA_FORMAT" brief="Element types.">
    <bitfield name="PROC_PRECISION" low="0" high="2" rk:was="DPU_DATA_FORMAT.PRECISION_0"/>
    <bitfield name="OUT_PRECISION" low="29" high="31" rk:was="DPU_DATA_FORMAT.PRECISION_1"/>
  </reg32>
  <reg32 offset="0x4018" name="DST_BASE_ADDR" rk:role="output" brief="Start of the output.">
    <bitfield name="DST_BASE_ADDR" low="0" high="31" type="address"/>
  </reg32>
  <reg32 offset="0x401c" name="DST_SURF_STRIDE" brief="Atoms of 16 bytes from one output plane to the next.">
    <bitfield name="DST_SURF_STRIDE" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x4020" name="DATA_CUBE_WIDTH" brief="Columns of the output.">
    <bitfield name="WIDTH" low="0" high="15" add="1"/>
  </reg32>
  <reg32 offset="0x4024" name="DATA_CUBE_HEIGHT" brief="Rows of the output.">
    <bitfield name="HEIGHT" low="0" high="15" add="1"/>
  </reg32>
  <reg32 offset="0x402c" name="DATA_CUBE_CHANNEL" brief="Output channels, as in the model.">
    <bitfield name="CHANNEL" low="0" high="15" add="1"/>
  </reg32>
  <reg32 offset="0x4030" name="WDMA_SIZE_0" brief="Output channels that are written.">
    <bitfield name="CHANNEL_WDMA" low="16" high="31" add="1"/>
  </reg32>
  <reg32 offset="0x4034" name="WDMA_SIZE_1" brief="Size of the output that is written.">
    <bitfield name="WIDTH_WDMA" low="0" high="15" add="1" brief="Columns."/>
    <bitfield name="HEIGHT_WDMA" low="16" high="31" add="1" brief="Rows."/>
  </reg32>
  <reg32 offset="0x4060" name="BN_CFG" brief="The stage that applies a ReLU.">
    <bitfield name="BN_BYPASS" pos="0" brief="Clear when there is a ReLU."/>
  </reg32>
  <reg32 offset="0x40ac" name="OUT_CVT_OFFSET" brief="Added after scaling: the output's zero point.">
    <bitfield name="OUT_CVT_OFFSET" low="0" high="31" type="int"/>
  </reg32>
  <reg32 offset="0x40b0" name="OUT_CVT_SCALE" brief="Multiplier of the int8 requantisation.">
    <bitfield name="OUT_CVT_SCALE" low="0" high="15"/>
  </reg32>
  <reg32 offset="0x40b4" name="OUT_CVT_SHIFT" brief="Right shift of the int8 requantisation.">
    <bitfield name="OUT_CVT_SHIFT" low="0" high="11"/>
  </reg32>
</domain>

<domain name="DPU_RDMA" variants="RK3562">
  <reg32 offset="0x500c" name="RDMA_DATA_CUBE_WIDTH" brief="Columns of the output.">
    <bitfield name="WIDTH" low="0" high="15" add="1"/>
  </reg32>
  <reg32 offset="0x5010" name="RDMA_DATA_CUBE_HEIGHT" brief="Rows of the output.">
    <bitfield name="HEIGHT" low="0" high="15" add="1"/>
  </reg32>
  <reg32 offset="0x5014" name="RDMA_DATA_CUBE_CHANNEL" brief="Output channels, rounded up to 16 bytes, or 32 for a depthwise convolution.">
    <bitfield name="CHANNEL" low="0" high="15" add="1"/>
  </reg32>
  <reg32 offset="0x5018" name="RDMA_SRC_BASE_ADDR" rk:role="input" brief="Start of the input of a task with no convolution.">
    <bitfield name="SRC_BASE_ADDR" low="0" high="31" type="address"/>
  </reg32>
  <reg32 offset="0x5020" name="RDMA_BS_BASE_ADDR" rk:role="bias" brief="Start of the biases.">
    <bitfield name="BS_BASE_ADDR" low="0" high="31" type="address"/>
  </reg32>
  <reg32 offset="0x5038" name="RDMA_EW_BASE_ADDR" rk:role="input" brief="Start of the second operand of an add.">
    <bitfield name="EW_BASE_ADDR" low="0" high="31" type="address"/>
  </reg32>
</domain>

</database>
