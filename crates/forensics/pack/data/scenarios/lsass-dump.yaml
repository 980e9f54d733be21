# A tool reads the memory of LSASS. In the twin Fleet Agent has it dump the print spooler, and it
# asks LSASS only for its name.
platform: windows
sources: [sysmon, timeline]
inconclusive: [timeline, files]
values:
  dump: C:\Windows\Temp\<word1>.dmp
  malicious: {target: <lsass>, parent: <explorer>}
  benign: {target: <system32>\spoolsv.exe, parent: <fleet>}
procedures:
  - {tool: C:\Users\Public\<word2>.exe, args: -accepteula -ma <target|name> <dump>, rights: '0x1fffff', module: <system32>\dbgcore.dll}
  - {tool: C:\ProgramData\<word2>64.exe, args: --full --out <dump>, rights: '0x1410', module: <system32>\dbghelp.dll}
  - {tool: <home>\AppData\Local\Temp\<word2>.exe, args: /snapshot /o <dump>, rights: '0x1438', module: <system32>\dbgcore.dll}
steps:
  - write: {path: <tool>, text: MiniDumpWriteDump}
  - run: {image: <tool>, args: <args>, parent: <parent>, state: exited}
  - benign: [{access: {by: <tool>, target: <lsass>, rights: '0x1000', module: <system32>\KERNELBASE.dll}}]
  - access: {by: <tool>, target: <target>, rights: <rights>, module: <module>}
  - write: {by: <tool>, path: <dump>, text: MDMP}
iocs: [{type: path, value: <tool>}, {type: path, value: <dump>}]
techniques: [T1003.001]
