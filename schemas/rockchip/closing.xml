<?xml version="1.0" encoding="UTF-8"?>
<!-- The words that close a task, on the chips whose links count pairs of words. They are all that is named on the RV11xx. -->
<database xmlns="http://nouveau.freedesktop.org/" xmlns:rk="urn:rkdiff">

<domain name="PC" variants="RK3562 RK3576 RV1103 RV1106 RV1103B RV1106B RV1126B">
  <reg32 offset="0x0008" name="OPERATION_ENABLE" brief="The start word. Its value is the enable mask of the task.">
    <bitfield name="ENABLE_MASK" low="0" high="7" rk:same="PC_OPERATION_ENABLE.OP_EN" brief="The blocks to run."/>
  </reg32>
  <reg32 offset="0x0010" name="BASE_ADDRESS" brief="Where the next task starts.">
    <bitfield name="PC_SOURCE_ADDR" low="4" high="31" type="address" shr="4"/>
  </reg32>
  <reg32 offset="0x0014" name="REGISTER_AMOUNTS" brief="Length of the next task, closing words included, in pairs of words.">
    <bitfield name="PC_DATA_AMOUNT" low="0" high="15" add="1"/>
  </reg32>
</domain>

</database>
