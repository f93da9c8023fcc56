<?xml version="1.0" encoding="UTF-8"?>
<!--
  The registers of the RK3566 and RK3568 NPU, as far as sweeps with the vendor's compiler establish them.

  Each field follows a formula of the convolution's shape, which tests/support/rockchip_formulas.py states and a test
  checks. A field has its RK3588 name only where it has that meaning; its place and unit may differ. Widths are upper
  bounds: a field is taken to reach the next one. Everything else is left out, and so is shown raw.
-->
<database xmlns="http://nouveau.freedesktop.org/" xmlns:rk="urn:rkdiff">

<domain name="PC" variants="RK3566 RK3568">
  <reg32 offset="0x0008" name="OPERATION_ENABLE" brief="The start word. Its value is the enable mask of the task.">
    <bitfield name="ENABLE_MASK" low="0" high="7"/>
  </reg32>
  <reg32 offset="0x0010" name="BASE_ADDRESS" brief="Where the next task starts.">
    <bitfield name="PC_SOURCE_ADDR" low="4" high="31" type="address" shr="4"/>
  </reg32>
  <reg32 offset="0x0014" name="REGISTER_AMOUNTS" brief="Length of the next task, closing words included, in words. The RK3588 counts pairs.">
    <bitfield name="PC_DATA_AMOUNT" low="0" high="15" add="1"/>
  </reg32>
</domain>

<domain name="CNA" variants="RK3566 RK3568">
  <reg32 offset="0x100c" name="CONV_CON1" brief="The kind of convolution.">
    <bitfield name="CONV_MODE" low="0" high="1" type="conv_mode"/>
    <bitfield name="PRECISION_0" low="4" high="6" type="precision" brief="An element type. The compiler gives all of these one value, so which is which is open."/>
    <bitfield name="PRECISION_1" low="8" high="10" type="precision" brief="An element type. The compiler gives all of these one value, so which is which is open."/>
  </reg32>
  <reg32 offset="0x1014" name="CONV_CON3" brief="Stride and dilation.">
    <bitfield name="CONV_X_STRIDE" low="0" high="2" brief="Columns from one window to the next."/>
    <bitfield name="CONV_Y_STRIDE" low="3" high="5" brief="Rows from one window to the next."/>
    <bitfield name="ATROUS_X_DILATION" low="16" high="20" add="1" brief="Columns from one weight to the next."/>
    <bitfield name="ATROUS_Y_DILATION" low="21" high="25" add="1" brief="Rows from one weight to the next."/>
  </reg32>
  <reg32 offset="0x1020" name="DATA_SIZE0" brief="The part of the input that the task reads.">
    <bitfield name="DATAIN_HEIGHT" low="0" high="15" brief="Rows; those that no window reaches are left out."/>
    <bitfield name="DATAIN_WIDTH" low="16" high="31" brief="Columns."/>
  </reg32>
  <reg32 offset="0x1024" name="DATA_SIZE1" brief="Input channels.">
    <bitfield name="DATAIN_CHANNEL" low="0" high="15" brief="Rounded up to whole 8-byte atoms."/>
    <bitfield name="DATAIN_CHANNEL_REAL" low="16" high="31" add="1" brief="As in the model."/>
  </reg32>
  <reg32 offset="0x1028" name="DATA_SIZE2" brief="Columns of the output.">
    <bitfield name="DATAOUT_WIDTH" low="0" high="15"/>
  </reg32>
  <reg32 offset="0x102c" name="DATA_SIZE3" brief="Pixels of the output.">
    <bitfield name="DATAOUT_ATOMICS" low="0" high="21"/>
  </reg32>
  <reg32 offset="0x1030" name="WEIGHT_SIZE0" brief="Bytes of all kernels.">
    <bitfield name="WEIGHT_BYTES" low="0" high="31"/>
  </reg32>
  <reg32 offset="0x1034" name="WEIGHT_SIZE1" brief="Bytes of one kernel, with its padding channels.">
    <bitfield name="WEIGHT_BYTES_PER_KERNEL" low="0" high="18"/>
  </reg32>
  <reg32 offset="0x1038" name="WEIGHT_SIZE2" brief="The kernels.">
    <bitfield name="WEIGHT_KERNELS" low="0" high="15" brief="How many; 1 for a depthwise convolution."/>
    <bitfield name="WEIGHT_HEIGHT" low="16" high="23" brief="Rows."/>
    <bitfield name="WEIGHT_WIDTH" low="24" high="31" brief="Columns."/>
  </reg32>
  <reg32 offset="0x1040" name="CBUF_CON0" brief="Shares out the convolution buffer: 8 banks of 32 KiB, where the RK3588 has 12.">
    <bitfield name="DATA_BANK" low="0" high="3" rk:arithmetic="no" brief="Banks for the input. With WEIGHT_BANK it adds up to 8."/>
    <bitfield name="WEIGHT_BANK" low="4" high="7" rk:arithmetic="no" brief="Banks for the weights. With DATA_BANK it adds up to 8."/>
  </reg32>
  <reg32 offset="0x1044" name="CBUF_CON1" brief="A row of the input in the convolution buffer.">
    <bitfield name="DATA_ENTRIES" low="0" high="15" rk:arithmetic="no" brief="Entries of four atoms that it takes."/>
    <bitfield name="DATA_WIDTH" low="16" high="31" brief="Its columns."/>
  </reg32>
  <reg32 offset="0x1068" name="PAD_CON0" brief="Padding. That below and to the right follows from the size of the output.">
    <bitfield name="PAD_TOP" low="0" high="3" brief="Rows above."/>
    <bitfield name="PAD_LEFT" low="4" high="7" brief="Columns to the left."/>
    <bitfield name="PAD_VALUE" low="16" high="31" type="int" brief="What int8 padding holds: the input's zero point."/>
  </reg32>
  <reg32 offset="0x1070" name="FEATURE_DATA_ADDR" rk:role="input" brief="Start of the input.">
    <bitfield name="FEATURE_BASE_ADDR" low="0" high="31" type="address"/>
  </reg32>
  <reg32 offset="0x107c" name="DMA_CON1" brief="Atoms from one input row to the next. The RK3588 holds four times as much.">
    <bitfield name="LINE_STRIDE" low="0" high="27"/>
  </reg32>
  <reg32 offset="0x1080" name="DMA_CON2" brief="Atoms from one input plane to the next. The RK3588 takes four rows off this.">
    <bitfield name="SURF_STRIDE" low="0" high="27"/>
  </reg32>
  <reg32 offset="0x1084" name="FC_DATA_SIZE0" brief="The part of the input that is fetched.">
    <bitfield name="DMA_HEIGHT" low="0" high="15" brief="Rows."/>
    <bitfield name="DMA_WIDTH" low="16" high="31" brief="Columns."/>
  </reg32>
  <reg32 offset="0x1088" name="FC_DATA_SIZE1" brief="Input channels that are fetched, rounded up to whole atoms.">
    <bitfield name="DMA_CHANNEL" low="0" high="15"/>
  </reg32>
  <reg32 offset="0x1110" name="DCOMP_ADDR0" rk:role="weights" brief="Start of the weights.">
    <bitfield name="DECOMPRESS_ADDR0" low="0" high="31" type="address"/>
  </reg32>
</domain>

<domain name="CORE" variants="RK3566 RK3568">
  <reg32 offset="0x300c" name="MISC_CFG" brief="The kind of convolution.">
    <bitfield name="DW_EN" pos="1" brief="Set for a depthwise convolution."/>
    <bitfield name="PRECISION" low="12" high="14" type="precision" brief="The element type."/>
  </reg32>
  <reg32 offset="0x3010" name="DATAOUT_SIZE_0" brief="Size of the output.">
    <bitfield name="DATAOUT_WIDTH" low="0" high="15" add="1" brief="Columns."/>
    <bitfield name="DATAOUT_HEIGHT" low="16" high="31" add="1" brief="Rows."/>
  </reg32>
  <reg32 offset="0x3014" name="DATAOUT_SIZE_1" brief="Output channels, rounded up to 16 bytes, or 32 for a depthwise convolution.">
    <bitfield name="DATAOUT_CHANNEL" low="0" high="15" add="1"/>
  </reg32>
</domain>

<domain name="DPU" variants="RK3566 RK3568">
  <reg32 offset="0x400c" name="FEATURE_MODE_CFG" brief="The kind of convolution.">
    <bitfield name="CONV_MODE" low="4" high="5" type="conv_mode"/>
  </reg32>
  <reg32 offset="0x4010" name="DATA_FORMAT" brief="Element types.">
    <bitfield name="PRECISION_0" low="0" high="2" type="precision" brief="An element type. The compiler gives all of these one value, so which is which is open."/>
    <bitfield name="PRECISION_1" low="26" high="28" type="precision" brief="An element type. The compiler gives all of these one value, so which is which is open."/>
    <bitfield name="PRECISION_2" low="29" high="31" type="precision" brief="An element type. The compiler gives all of these one value, so which is which is open."/>
  </reg32>
  <reg32 offset="0x4020" name="DST_BASE_ADDR" rk:role="output" brief="Start of the output.">
    <bitfield name="DST_BASE_ADDR" low="0" high="31" type="address"/>
  </reg32>
  <reg32 offset="0x4024" name="DST_SURF_STRIDE" brief="Atoms of 8 bytes from one output plane to the next.">
    <bitfield name="DST_SURF_STRIDE" low="3" high="31" rk:atom-bytes="8"/>
  </reg32>
  <reg32 offset="0x4030" name="DATA_CUBE_WIDTH" brief="Columns of the output.">
    <bitfield name="WIDTH" low="0" high="15" add="1"/>
  </reg32>
  <reg32 offset="0x4034" name="DATA_CUBE_HEIGHT" brief="Rows of the output.">
    <bitfield name="HEIGHT" low="0" high="15" add="1"/>
  </reg32>
  <reg32 offset="0x403c" name="DATA_CUBE_CHANNEL" brief="Output channels.">
    <bitfield name="CHANNEL" low="0" high="15" add="1" brief="Rounded up to 16 bytes, or 32 for a depthwise convolution."/>
    <bitfield name="ORIG_CHANNEL" low="16" high="31" add="1" brief="As in the model."/>
  </reg32>
  <reg32 offset="0x4040" name="BS_CFG" brief="The stage that adds the bias and applies per-channel scales.">
    <bitfield name="BS_BYPASS" pos="0" brief="Clear with a bias, and for int8."/>
    <bitfield name="BS_ALU_BYPASS" pos="1" brief="Clear with a bias, and for int8."/>
    <bitfield name="BS_MUL_BYPASS" pos="4" brief="Clear for int8."/>
  </reg32>
  <reg32 offset="0x4048" name="BS_MUL_CFG" brief="Per-channel scales.">
    <bitfield name="BS_MUL_SHIFT_VALUE" low="8" high="13" brief="Right shift after the multiplication."/>
  </reg32>
  <reg32 offset="0x4050" name="BS_OW_CFG" brief="How the output is grouped.">
    <bitfield name="SIZE_E_0" low="2" high="4" add="1" brief="Planes written together: 2, or 4 for a depthwise convolution."/>
    <bitfield name="SIZE_E_1" low="5" high="7" add="1" brief="Planes written together: 2, or 4 for a depthwise convolution."/>
    <bitfield name="SIZE_E_2" low="8" high="10" add="1" brief="Planes written together: 2, or 4 for a depthwise convolution."/>
  </reg32>
  <reg32 offset="0x4060" name="BN_CFG" brief="The stage that applies a ReLU.">
    <bitfield name="BN_BYPASS" pos="0" brief="Clear when there is a ReLU."/>
    <bitfield name="BN_RELU_BYPASS" pos="6" brief="Clear when there is a ReLU."/>
  </reg32>
  <reg32 offset="0x4080" name="OUT_CVT_OFFSET" brief="Added after scaling: the output's zero point.">
    <bitfield name="OUT_CVT_OFFSET" low="0" high="31" type="int"/>
  </reg32>
  <reg32 offset="0x4084" name="OUT_CVT_SCALE" brief="Multiplier of the int8 requantisation.">
    <bitfield name="OUT_CVT_SCALE" low="0" high="15"/>
  </reg32>
  <reg32 offset="0x4088" name="OUT_CVT_SHIFT" brief="Right shift of the int8 requantisation.">
    <bitfield name="OUT_CVT_SHIFT" low="0" high="11"/>
  </reg32>
  <reg32 offset="0x40c0" name="SURFACE_ADD" brief="Atoms from one group of output planes to the next.">
    <bitfield name="SURF_ADD" low="3" high="31"/>
  </reg32>
</domain>

<domain name="DPU_RDMA" variants="RK3566 RK3568">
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
