# A mailed link leads to a program that poses as a document. In the twin it is the document.
platform: windows
sources: [timeline]
values:
  malicious: {file: <home>\Downloads\<document>.<extension>, opener: <file>}
  benign: {file: <home>\Downloads\<document>, opener: C:\Program Files\Adobe\Acrobat\Acrobat.exe}
procedures:
  - {document: invoice-<number1>.pdf, extension: exe}
  - {document: parcel-label-<number1>.pdf, extension: scr}
  - {document: <word1>-contract-signed.pdf, extension: exe}
steps:
  - run: {image: <office>\OUTLOOK.EXE, company: Microsoft Corporation}
  - run: {image: <chrome>, args: --single-argument https://<domain1>/, parent: <office>\OUTLOOK.EXE, company: Google LLC}
  - connect: {by: <chrome>, domain: <domain1>, ip: <ip1>}
  - write: {by: <chrome>, path: <file>, text: <hex1>}
  - run: {image: <opener>}
iocs: [{type: path, value: <file>}, {type: domain, value: <domain1>}]
allowed: [{type: url, value: 'https://<domain1>/'}]
techniques: [T1566.002, T1204.002, T1036.007]
allowed_techniques: [T1204.001]
