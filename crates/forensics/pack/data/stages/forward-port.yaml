# A local port is forwarded to an outside address.
platform: windows
stage: errand
sources: [sysmon]
purpose:
  - The old client cannot be repointed, so relay its port to the new hosted server with a port proxy
  - Set up Windows port forwarding for the payment terminal, to the address on its label
  - Connections to a local port should be passed on to the new cloud database, with netsh
  - Bridge the legacy application to its hosted replacement by a TCP relay on the machine
terms:
  - Connections to a local port should be passed on to <firm>, with netsh
  - The old client cannot be repointed, so relay its port to the server of <firm> with a port proxy
  - Set up Windows port forwarding to <firm> for the payment terminal
values: {endpoint: <ip1>, other_endpoint: <ip8>, near_endpoint: <ip7>}
procedures:
  - {args: interface portproxy add v4tov4 listenport=<number1> connectaddress=<ip1> connectport=443}
  - {args: interface portproxy set v4tov4 <number1> <ip1> 8443}
  - {args: int portproxy add v4tov4 listenaddress=0.0.0.0 listenport=<number1> connectport=443 connectaddress=<ip1>}
steps:
  - run: {image: <system32>\netsh.exe, args: <args>, state: exited}
records: <supplier_records>
iocs: [{type: ip, value: <ip1>}]
techniques: [[T1090, T1572]]
