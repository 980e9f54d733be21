# A local port is forwarded to an outside address.
platform: windows
stage: errand
purpose: forward the old client's port to its new server <ip1>
sources: [sysmon]
procedures:
  - {args: interface portproxy add v4tov4 listenport=<number1> connectaddress=<ip1> connectport=443}
  - {args: interface portproxy set v4tov4 <number1> <ip1> 8443}
  - {args: int portproxy add v4tov4 listenaddress=0.0.0.0 listenport=<number1> connectport=443 connectaddress=<ip1>}
steps:
  - run: {image: <system32>\netsh.exe, args: <args>, state: exited}
iocs: [{type: ip, value: <ip1>}]
techniques: [[T1090, T1572]]
