# A tunnel offers the host's remote desktop to the outside. In the twin it reaches a database
# through the jump host.
platform: windows
sources: [memory]
inconclusive: [security, timeline]
values:
  malicious: {peer: <ip1>, forward: '-R <number1>:localhost:3389'}
  benign: {peer: <jump_ip>, forward: '-L 5432:db.<site>:5432'}
procedures:
  - {tool: C:\Users\Public\plink.exe, args: -batch -N <forward> <word1>@<peer>, port: 22}
  - {tool: <system32>\OpenSSH\ssh.exe, args: -f -N <forward> <word1>@<peer>, port: 22}
  - {tool: C:\ProgramData\<word2>.exe, args: -P 2222 -l <word1> <forward> <peer>, port: 2222}
steps:
  - run: {image: <cmd>}
  - run: {image: <tool>, args: <args>, parent: <cmd>}
  - connect: {by: <tool>, ip: <peer>, port: <port>, body: "SSH-2.0-client\r\n", reply: "SSH-2.0-OpenSSH_9.2p1\r\n"}
iocs: [{type: ip, value: <ip1>}]
techniques: [[T1572, T1090]]
allowed_techniques: [T1021.001, T1021.004]
